"""A new user's path: the wheel, outside the checkout, with the tutorial."""

import ast
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from helpers import ROOT, write

import disbench

PARTS = ("disbench", "bench", "methods", "metrics", "datasets", "networks", "benchmarks", "sweeps")


def test_the_tutorial_works_from_the_wheel(tmp_path):
    source, site, project = tmp_path / "source", tmp_path / "site", tmp_path / "project"
    for part in PARTS:
        shutil.copytree(
            ROOT / part, source / part, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    # As git checks the links out where it cannot make any. A checkout and a wheel must both cope.
    for part in PARTS[1:]:
        (source / "disbench" / part).unlink()
        write(source / "disbench" / part, f"../{part}")
    where = "import disbench.methods.ae as ae; print(ae.__file__)"
    found = subprocess.check_output([sys.executable, "-c", where], cwd=source, text=True)
    assert found.strip() == str(source / "methods/ae.py")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["disbench"]
    assert len(list(site.rglob("*.py"))) == sum(
        len(list((source / part).rglob("*.py"))) for part in PARTS
    )

    tutorial = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", tutorial, re.DOTALL | re.MULTILINE))
    assert len(files) == 5 and files["methods/sparse_ae.py"].count("\n") < 25
    for name, text in files.items():
        write(project / name, text)

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": str(site)}
        result = subprocess.run(
            [sys.executable, *arguments], cwd=project, env=variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    # All in one process, since each would take seconds to start.
    commands = [line.split() for line in re.findall(r"^disbench (.*)$", tutorial, re.MULTILINE)]
    commands[-2].append("--no-report")  # drawing the last command's is enough
    commands += [["init", "new"], ["list"], ["run", "nonlinear_ica", "--no-report", "--dry-run"]]
    program = f"from disbench.bench import cli; print(cli.__file__); assert not any(map(cli.main, {commands}))"
    output = python("-c", program)
    assert str(site) in output and "4 stored, 2 to train" in output
    assert "baselines have shipped results" in output and "quickstart: Six methods" in output
    board = pd.read_csv(project / "results/mine_leaderboard.csv")
    assert (
        set(board["method"]) == {"beta_vae", "pca", "sparse_ae"}
        and board["best_latent"].gt(0).all()
    )
    assert (project / "results/mine/report.html").exists()


@pytest.mark.parametrize("folder", ["speed", "studies", "scripts"])
def test_what_the_scripts_import_exists(folder):
    """They take too long for a test to run them, so a move would otherwise go unnoticed."""
    trees = [ast.parse(path.read_text()) for path in (ROOT / folder).glob("*.py")]
    imports = [n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)]
    own = [node for node in imports if node.module.startswith("disbench")]
    assert own
    for node in own:
        for alias in node.names:
            pkgutil.resolve_name(f"{node.module}.{alias.name}")


def test_signatures_can_be_read_as_a_notebook_reads_them():
    assert "decoder" in inspect.signature(disbench.Sample).parameters
    assert "setup" in inspect.signature(disbench.Network.encoder).parameters
