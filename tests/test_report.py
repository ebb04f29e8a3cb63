import shutil
import subprocess

import pandas as pd
import pytest
from helpers import plan, run, write, write_method

from disbench.bench.cli import main
from disbench.bench.store.store import Store

ODD = "=β_<b>$x^$ & 50% | [a]"
SWEEP = f"""
    name: odd
    seeds: 2
    datasets:
      sector:
      "<script>α_1</script>": {{use: hues, size: 8}}
    methods:
      "{ODD}": {{use: beta_vae, beta: [0.03, 1]}}
      broken:
      pca:
    metrics: [mcc, mig]
    train: {{steps: 10, width: 8}}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_method(folder, "broken", body="raise ValueError('<img src=x>')")
    run(write(folder / "s.yaml", SWEEP), folder / "results", report=True)
    return folder


@needs("chromium")
def test_the_page_in_a_browser(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, problems, requests = browser.new_page(offline=True), [], []
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "results/odd/report.html").as_uri())
        assert not problems and [url for url in requests if not url.startswith("data:")] == [
            page.url
        ]
        verdict = page.locator(".verdict").last
        assert (
            "<script>α_1</script>" in verdict.inner_text()
            and "Too few seeds" in verdict.inner_text()
        )
        assert verdict.bounding_box()["y"] < 400
        assert (
            "<img src=x>" in page.locator("#failures").inner_text()
            and not page.locator("b").count()
        )
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") == 14
        table = page.locator("#data-1 ~ .scroll table").first
        assert ODD in table.inner_text()
        for direction in (1, -1):
            table.get_by_role("button", name="mig").click()
            shown = [
                float(t.split()[0])
                for t in table.locator("td:nth-child(4)").all_inner_texts()
                if t != "–"
            ]
            assert len(shown) == 4 and shown == sorted(shown)[::direction]


@needs("pdflatex")
def test_the_latex_compiles(folder, tmp_path):
    latex = (folder / "results/odd/leaderboard.tex").read_text()
    assert r"\textbf{pca}" in latex and r"\toprule" in latex
    write(
        tmp_path / "a.tex",
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
        f"\n{latex}\n\\end{{document}}",
    )
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout


def test_names_stay_text_in_markdown_and_spreadsheets(folder):
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render((folder / "results/odd/leaderboard.md").read_text())
    assert "<strong>=β_&lt;b&gt;$x^$ &amp; 50% | [a]</strong>" in html and "<script>" not in html
    assert f"'{ODD}" in pd.read_csv(folder / "results/odd_leaderboard.csv")["method"].tolist()


def test_every_figure_is_a_pdf_and_a_png(folder):
    pdf, png = (
        {p.stem for p in folder.glob(f"results/odd/figures/*.{kind}")} for kind in ("pdf", "png")
    )
    assert pdf == png and {"sector-scores", "sector-sensitivity", "sector-method_pca"} <= pdf


def test_the_resolved_sweep_asks_for_the_same_runs(folder):
    resolved = shutil.copy(folder / "results/odd/sweep.resolved.yaml", folder / "again.yaml")
    assert plan(resolved).manifest.settings == plan(folder / "s.yaml").manifest.settings


def test_a_report_needs_only_the_store_even_mid_sweep(folder, tmp_path):
    shutil.copytree(folder / "results/store", tmp_path / "store")
    Store(tmp_path).path("runs", pd.read_csv(folder / "results/odd_runs.csv")["run"][0]).unlink()
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    assert "15 of 16 runs are in" in (tmp_path / "odd/report.html").read_text()
    shutil.rmtree(tmp_path / "store/runs")
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    assert "0 of 16 runs are in" in (tmp_path / "odd/report.html").read_text()
    assert not list(tmp_path.glob("odd/figures/*"))
