"""The figures and the page, of a sweep with odd names and of the quick start."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, needs, plan, run, write, write_method
from PIL import Image

from disbench.bench.cli import main
from disbench.bench.report import charts, gallery, style
from disbench.bench.report.names import Name
from disbench.bench.store.store import Store

ODD = "=β_<b>$x^$ & 50% | [a]"
SWEEP = f"""
    name: odd
    seeds: 2
    datasets:
      "<script>α_1</script>": {{use: sprites, size: 16}}
    methods:
      "{ODD}": {{use: beta_vae, beta: [0.03, 1], network: mlp}}
      broken:
      pca: {{title: 'PCA$_{{\\mathbb{{R}}}}$'}}
    metrics: [mcc, mig, reconstruction, active_latents]
    train: {{steps: 10, width: 8}}
"""
PHONE, PAPER = {"width": 375, "height": 700}, {"width": 700, "height": 1000}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_method(folder, "broken", body="raise ValueError('<img src=x>')")
    run(write(folder / "s.yaml", SWEEP), folder / "results", report=True)
    return folder


@pytest.fixture(scope="module")
def quick_start(tmp_path_factory):
    """With few steps, since these tests are of the page."""
    sweep = yaml.safe_load((ROOT / "sweep.yaml").read_text())
    brief = {"seeds": 3, "metrics": sweep["metrics"][:3], "train": {"steps": 5, "engine": "plain"}}
    return run(sweep | brief, tmp_path_factory.mktemp("quick"), report=True).out


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


def opened(browser, path):
    permissions = ["clipboard-read", "clipboard-write"]
    page, problems, requests = browser.new_page(offline=True, permissions=permissions), [], []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert not problems and [url for url in requests if not url.startswith("data:")] == [page.url]
    return page


def check_contents(page, board):
    assert page.locator(".verdict").first.bounding_box()["y"] < 400
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate(
        "[...document.querySelectorAll('nav a')].every(a => document.getElementById(a.hash.slice(1)))"
    )
    bold = page.locator(".leaderboard td.bold[data-label=method]").all_inner_texts()
    assert bold == [name.lstrip("'") for name in board["method"][~board["behind_leader"]]]
    assert all(len(text.split()) > 5 for text in page.locator("dd, figcaption").all_inner_texts())
    assert "chance is the score of pure noise" in page.locator(".leaderboard").first.inner_text()


def check_sorting(page, board):
    table = page.locator(".leaderboard").first
    own = board[board["dataset"] == board["dataset"][0]].dropna(subset="mig")
    expected = [name.lstrip("'") for name in own.sort_values("mig")["method"]]
    # The order must come from the values, even where rounding makes all the text alike.
    table.locator("tbody [data-label=mig]").evaluate_all("all => all.forEach(c => c.innerText = 0)")
    for direction in (1, -1):
        table.get_by_role("button", name="mig").click()
        shown = table.locator("tbody [data-label=method]").all_inner_texts()
        assert shown[: len(expected)] == expected[::direction]


def check_taking_things_away(page, report):
    assert page.locator("table").count() == page.locator("[data-action=copy]").count()
    table, figure = page.locator(".leaderboard").first, page.locator("figure").first
    table.get_by_role("button", name="Copy").click()
    table.get_by_role("button", name="Copied").wait_for()
    copied = pd.read_csv(io.StringIO(page.evaluate("navigator.clipboard.readText()")), sep="\t")
    with page.expect_download() as download:
        table.get_by_role("button", name="Download CSV").click()
    assert pd.read_csv(download.value.path()).equals(copied) and "±" in copied["mcc"][0]
    assert not copied["method"].str.startswith("=").any()
    with page.expect_download() as download:
        figure.get_by_role("button", name="Download PNG").click()
    stored = report / "figures" / download.value.suggested_filename
    assert download.value.path().read_bytes() == stored.read_bytes()
    figure.locator("img").click()
    assert page.locator("dialog img").bounding_box()["width"] > 1.5 * figure.bounding_box()["width"]
    page.keyboard.press("Escape")


def check_phone_and_paper(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    scroller = page.locator(".leaderboard .scroll").first
    assert scroller.evaluate("box => (box.scrollLeft = 10000, box.scrollLeft)") > 100
    method = scroller.locator("tbody [data-label=method]").first.bounding_box()
    assert method["x"] >= 0 and method["x"] + method["width"] < PHONE["width"] / 1.8
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    cut_off = """[...document.querySelectorAll('td, th, img, pre, .scroll')].filter(e =>
        e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1).length"""
    assert page.evaluate(cut_off) == 0 and not page.locator("details:not([open])").count()


def check_page(page, out, name):
    board = pd.read_csv(out / f"{name}_leaderboard.csv")
    check_contents(page, board)
    check_taking_things_away(page, out / name)
    check_sorting(page, board)
    check_phone_and_paper(page)


@needs("chromium")
def test_a_picture_report_in_a_browser(browser, folder):
    page = opened(browser, folder / "results/odd/report.html")
    assert "<script>α_1</script>" in page.locator(".verdict").inner_text()
    assert "<img src=x>" in page.locator("#failures").inner_text() and not page.locator("b").count()
    assert "Each example is a grey picture of 16 × 16 pixels" in page.inner_text("#data-1")
    assert page.locator("figure[id*=traversals] img").count() == 2
    check_page(page, folder / "results", "odd")


@needs("chromium")
def test_the_quick_starts_report_in_a_browser(browser, quick_start):
    page = opened(browser, quick_start / "quickstart/report.html")
    assert "Each example is a vector of 2 numbers" in page.inner_text("#data-1")
    check_page(page, quick_start, "quickstart")


def test_every_figure_is_a_pdf_and_a_png_that_suits_a_page(folder):
    pdf, png = (sorted(folder.glob(f"results/odd/figures/*.{kind}")) for kind in ("pdf", "png"))
    assert [path.stem for path in pdf] == [path.stem for path in png]
    kinds = {path.stem.split("-")[1] for path in png}
    assert {"scores", "violins", "sensitivity", "method_pca", "traversals_pca"} <= kinds
    assert {Image.open(path).width / style.DPI for path in png} == {5.5}


def test_each_factors_scores_average_to_the_leaderboards(folder):
    factors = pd.read_csv(folder / "results/odd/factors.csv").query("method == 'pca'")
    row = pd.read_csv(folder / "results/odd_leaderboard.csv").set_index("method").loc["pca"]
    means = factors.pivot(index="factor", columns="score", values="mean")
    assert means.shape == (5, 2) and means.loc["shape", "mcc"] < 0.5 < means["mcc"].max()
    assert means.mean().to_dict() == pytest.approx(row[["mcc", "mig"]].to_dict())


def exhibits(information):
    arrays = {
        "latents": np.arange(len(information)),
        "information": np.array(information),
        "codes": np.zeros((4, 2)),
        "values": np.zeros((4, 3)),
    }
    return gallery.Exhibits(arrays, {"kl": np.ones(100)}, ["a", "b", "c"], 3000, "black")


def test_faint_cells_of_a_matrix_keep_their_shades():
    def draw():
        axes = gallery.run_gallery(exhibits([[0.0, 0.04, 0.08], [0.12, 0.16, 0.2]]))
        drawn.extend(axes)
        return axes

    drawn = []
    picture = Image.open(io.BytesIO(style.render(draw)[1])).convert("L")
    to_shares = drawn[0].transData + drawn[0].figure.transFigure.inverted()
    corners = to_shares.transform([(x - 0.4, y - 0.4) for y in range(2) for x in range(3)])
    shades = [picture.getpixel((x * picture.width, (1 - y) * picture.height)) for x, y in corners]
    assert (np.diff(shades) < -2).all()
    assert [text.get_text() for text in drawn[0].texts][:3] == ["0.00", "0.04", "0.08"]


def test_only_a_cost_with_far_larger_values_gets_a_logarithmic_axis():
    runs = pd.DataFrame({"method": "m", "device": "cpu", "mig": [0.1, 0.2, 0.3, 0.4]})
    runs = runs.assign(**{charts.SQUARED_ERROR: [0, 5, 9, 400]}, seconds=[0, 5, 9, 20])
    look = charts.Look({"m": "C0"}, {"m": Name(("m",))}, {"mig": Name(("MIG",))})
    errors, seconds = charts.trade_offs(runs, "mig", look)
    assert (errors.get_xscale(), seconds.get_xscale()) == ("symlog", "linear")
    assert errors.get_xlim()[0] <= 0


def test_a_label_keeps_its_whole_name_and_typesets_only_a_titles_maths():
    assert style.label("sparse autoencoder with its penalty removed").endswith("\nremoved")
    assert style.label("$5 or $6, 二") == r"\$5 or \$6, Er"
    title = Name.of(r"$\alpha$ and $\frac{1}{2} + x^2$ too", "")
    assert style.label(title, 5) == "α and\n" + r"$\frac{1}{2} + x^2$ too"


def test_panels_name_the_factor_that_the_latents_hold_and_count_steps():
    shown = exhibits([[0.0, 0.2, 0.7], [0.0, 0.05, 0.0], [0.9, 0.0, 0.0]])
    assert shown.holdings() == ["c", "no factor", "a"]
    _, codes, curves = gallery.run_gallery(shown)
    assert codes.get_title() == "Codes, by c" and curves.lines[0].get_xdata()[-1] == 3000


def test_the_resolved_sweep_asks_for_the_same_runs(folder):
    resolved = folder / "results/odd/sweep.resolved.yaml"
    again, first = (plan(path).manifest.settings for path in (resolved, folder / "s.yaml"))
    for new, old in zip(again, first, strict=True):
        if old.method == "broken":  # convolutional, so it names the precision that `auto` chose
            assert new.train["precision"] != "auto" and new.auto_key == old.key
            assert new.train | {"precision": "auto"} == old.train and new.seeds == old.seeds
        else:
            assert new == old


def test_a_report_needs_only_the_store_even_mid_sweep(folder, tmp_path):
    shutil.copytree(folder / "results/store", tmp_path / "store")
    Store(tmp_path).path("runs", pd.read_csv(folder / "results/odd_runs.csv")["run"][0]).unlink()
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    assert "7 of 8 runs are in" in (tmp_path / "odd/report.html").read_text()
    shutil.rmtree(tmp_path / "store/runs")
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    assert "0 of 8 runs are in" in (tmp_path / "odd/report.html").read_text()
    assert not list(tmp_path.glob("odd/figures/*"))
