"""The terminal, the CSV files, the Markdown, the LaTeX and the page show one verdict."""

import io
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import needs, plan, write
from hypothesis import given, settings, strategies as st
from invented import FAILS, invented
from markdown_it import MarkdownIt
from rich.console import Console

from disbench import InputError
from disbench.bench.report import exports
from disbench.bench.report.boards import boards
from disbench.bench.report.latex import to_latex
from disbench.bench.report.page import render_page
from disbench.bench.report.paper_table import PaperTable
from disbench.bench.report.terminal import print_leaderboard

ODD = "=β_<b>$x^$ & 50% | [a]"
VERDICT = r"(m\d[m\d, and]* (ranks? first|is ahead|is the only)|No method has)[^.]*\."
ARTICLE = r"\documentclass[10pt]{article}\usepackage{booktabs}\begin{document}%s\end{document}"


def paper_table(manifest, tables):
    return PaperTable(manifest, boards(manifest, tables.leaderboard))


def terminal_view(manifest, tables):
    """Each view is its rows, as (method, ranking score, is bold), and its whole text."""
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard")
    print_leaderboard(console, manifest, tables)
    text, rows = console.file.getvalue(), []
    for line in text.splitlines():
        cells = re.split(" {2,}", re.sub(r"\x1b\[\d*m", "", line))
        if re.fullmatch(r"\d+|–", cells[0]):
            rows.append((cells[1], cells[2], "\x1b[1m" in line))
    return rows, text


def html_rows(html, method_column):
    body = ElementTree.fromstring(re.search("<tbody>.*?</tbody>", html, re.DOTALL)[0])
    pairs = [row[method_column : method_column + 2] for row in body]
    return [
        (
            *("".join(cell.itertext()) for cell in pair),
            len(pair[1]) > 0 or "class" in pair[1].attrib,
        )
        for pair in pairs
    ]


def page_view(manifest, tables):
    html = render_page(manifest, tables, boards(manifest, tables.leaderboard), [], "").decode()
    return html_rows(html, 1), html


def markdown_view(manifest, tables):
    text = exports.to_markdown(paper_table(manifest, tables)).decode()
    html = MarkdownIt().enable("table").render(text)
    return html_rows(html, 0), html


def latex_view(manifest, tables):
    text, rows = to_latex(paper_table(manifest, tables)).decode(), []
    symbols = {r"$\pm$": "±", r"\dag{}": "†", r"\ensuremath{\infty}": "∞", r"\ensuremath{-}": "-"}
    for line in text.split("\\midrule\n")[1].split("\\bottomrule")[0].splitlines():
        for latex, symbol in (symbols | {"--": "–"}).items():
            line = line.replace(latex, symbol)
        method, cell, _ = line.split(" & ")
        rows.append((method, cell.removeprefix(r"\textbf{").removesuffix("}"), "textbf" in cell))
    return rows, text


@st.composite
def score_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    seeds, scale = draw(st.sampled_from([5, 1, 3, 10])), draw(st.sampled_from([1, 1e-3, 1e-6]))
    scores = {}
    for number in range(draw(st.integers(1, 9))):
        shape, spread = (rng.integers(1, 4), seeds), rng.choice([0, 0.001, 0.05, 0.3])
        values = rng.normal(rng.choice([0.2, 0.9, 0.9004]), spread, shape).clip(0, 1) * scale
        failing = rng.random(shape) < rng.choice([0, 0, 0, 0.3, 1])
        scores[f"m{number}"] = np.where(failing, FAILS, values)
    select = draw(st.sampled_from(["other_seeds", "best"]))
    return scores, {"rank_by": draw(st.sampled_from(["mcc", "reconstruction"])), "select": select}


@settings(max_examples=80)
@given(score_tables())
def test_every_output_agrees_with_the_csv(case):
    scores, keys = case
    manifest, tables = invented(scores, **keys)
    csv = pd.read_csv(io.BytesIO(exports.to_csv(tables.leaderboard)))
    means = csv[keys["rank_by"]]
    assert (
        (means if keys["rank_by"] == "reconstruction" else -means).dropna().is_monotonic_increasing
    )
    assert csv["rank"].is_monotonic_increasing
    views = {v: v(manifest, tables) for v in (terminal_view, page_view, markdown_view, latex_view)}
    rows = views[terminal_view][0]
    assert all(shown == rows for shown, _ in views.values())
    assert [(method, not bold) for method, _, bold in rows] == list(
        zip(csv["method"], csv["behind_leader"], strict=True)
    )
    for (_, text, _), mean, spread in zip(rows, means, csv[f"{keys['rank_by']}_sd"], strict=True):
        numbers = text.removesuffix(" †").replace("∞", "inf").replace("–", "nan").split(" ± ")
        expected = [mean] if np.isnan(spread) else [mean, spread]
        slack = 0.006 * max(means[np.isfinite(means)], default=0)
        assert list(map(float, numbers)) == pytest.approx(
            expected, abs=slack, rel=0.01, nan_ok=True
        )
    close = csv["method"][~csv["behind_leader"]].tolist()
    for view in (terminal_view, page_view, markdown_view):
        text = views[view][1]
        verdict = re.search(VERDICT, text)[0]
        assert re.findall(r"m\d", verdict) == close and "tied" not in text


def test_the_terminal_gives_each_note_once_however_the_data_sets_differ():
    manifest, tables = invented({"a": [[0.9] * 3], "b": [[0.5] * 3]}, ("sector", "box"))
    tables.leaderboard.loc[tables.leaderboard["dataset"] == "box", "n_runs"] = 2
    text = " ".join(terminal_view(manifest, tables)[1].split())
    assert text.count("Bold marks") == text.count("needs at least 3 seeds") == 1


def test_rows_get_enough_digits_to_be_told_apart():
    scores = {"a": [[0.99952] * 3], "b": [[0.99948] * 3], "c": [[0.5] * 3]}
    rows, _ = terminal_view(*invented(scores))
    assert [text.split()[0] for _, text, _ in rows] == ["1.000", "0.999", "0.500"]
    rows, _ = terminal_view(*invented(scores | {"b": [[0.99958] * 3]}))
    assert [text.split()[0] for _, text, _ in rows] == ["0.9996", "0.9995", "0.5000"]
    rows, _ = terminal_view(*invented({"a": [[4.0e-4, 4.1e-4, 3.9e-4]], "b": [[1e-4] * 3]}))
    assert [text for _, text, _ in rows] == ["0.000400 ± 0.000010", "0.000100 ± 0.000000"]


def test_a_difference_of_rounding_adds_no_digits():
    rows, _ = terminal_view(*invented({"a": [[0.4741246] * 3], "b": [[0.4741244] * 3]}))
    assert [text.split()[0] for _, text, _ in rows] == ["0.474", "0.474"]


def test_every_setting_that_was_used_is_shown_beside_its_score():
    found = invented({"a": [[0.5, 0.5, 0.5], [1.0, 0.4, 0.4]]})
    for view in (terminal_view, page_view, markdown_view, latex_view):
        _, text = view(*found)
        assert "beta=1.0 (2 seeds)" in text and "beta=0.0 (1 seed)" in text


def test_names_stay_text_in_markdown_and_spreadsheets():
    manifest, tables = invented({ODD: [[0.5]]}, {"<script>": {"use": "sector"}})
    rows, html = markdown_view(manifest, tables)
    assert rows[0][0] == ODD and "<script>" not in html
    assert pd.read_csv(io.BytesIO(exports.to_csv(tables.leaderboard)))["method"][0] == f"'{ODD}"


def test_a_titles_maths_stays_maths_in_markdown():
    titles = {"a": r"$\beta$-VAE with $\|J\|_F^2 < 1$"}
    text = exports.to_markdown(paper_table(*invented({"a": [[0.5]]}, titles=titles))).decode()
    assert r"| β-VAE with $\Vert J\Vert _F^2 \lt 1$ |" in text


@pytest.mark.parametrize("title", ["$x", r"$\input{a}$", "$x%$", r"$\frac{1$", 3])
def test_a_title_that_would_not_compile_is_refused(title):
    with pytest.raises(InputError, match="title"):
        plan({"datasets": "sector", "methods": {"pca": {"title": title}}, "metrics": "mcc"})


@needs("pdflatex")
def test_a_large_table_with_any_names_fits_an_article_unshrunk(tmp_path):
    rng = np.random.default_rng(0)
    names = [ODD, "первый", "二", "🙂", "Größe ç ő ą", r"\input{x}~#", "[1]", "W" * 60, "a b " * 20]
    names += [f"method_{number}" for number in range(25)]
    scores = {name: rng.random((2, 3)) for name in names} | {"flaky": [[FAILS, 1, 1]]}
    datasets = {name: {"use": "sector"} for name in ("данные", "dannye", "a_very_long_name " * 4)}
    metrics = ["mcc", "reconstruction", "mig", "dci", "identifiability", "infomec"]
    titles = {"method_0": r"$\beta_{\mathrm{TC}}^2 \le 1$-VAE & co"}
    latex = to_latex(paper_table(*invented(scores, datasets, titles=titles, metrics=metrics)))
    assert r"$\beta_{\mathrm{TC}}^2 \leq 1$-VAE" in latex.decode()
    assert rb"\label{tab:sweep}" in latex and b"DCI" in latex and b"resizebox" not in latex
    write(tmp_path / "a.tex", ARTICLE % f"\n{latex.decode()}\n")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert not re.findall("Overfull.*|Float too large.*|.*multiply.defined", result.stdout)
