"""Keys hold all that matters to a result, and nothing else."""

import sys

import numpy as np
import pytest
from helpers import command_here, plan, run, run_keys, write, write_method

from disbench.bench.core.versions import STAGE_VERSIONS
from disbench.bench.plugins import own_code
from disbench.bench.plugins.code_digests import code_digests

SWEEP = "{seeds: 1, datasets: sector, methods: mine, metrics: mcc, train: {steps: 2}}"


def changes_key(sweep, path, text):
    before = run_keys(sweep)
    write(path, text)
    return run_keys(sweep) != before


@pytest.fixture
def sweep(tmp_path):
    return write(tmp_path / "project/s.yaml", SWEEP)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A folder on the module search path, outside the project."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    return tmp_path / "elsewhere"


@pytest.mark.parametrize(
    "old, new, matters",
    [
        ('"a test"', '"A. Author, 2027"', False),
        ("[1, 2]", "[1, 2, 3]", False),
        ("too small", "much too small", False),
        ("class Mine(Method):", 'class Mine(Method):\n    """Mine."""', False),
        ("x = 2 * x", "x = (2*x)  # twice", False),
        ("x = 2 * x", "x = 2.5 * x", True),
        ("len(x) < 2", "len(x) < 3", True),
    ],
)
def test_only_edits_that_can_change_a_result_change_the_key(sweep, old, new, matters):
    body = "x = 2 * x\nif len(x) < 2:\n    raise ValueError(f'{len(x)} is too small')"
    path = write_method(sweep.parent, body=body, extra="grid = {'weight': [1, 2]}")
    assert old in path.read_text()
    assert changes_key(sweep, path, path.read_text().replace(old, new)) is matters


def test_a_grid_that_the_code_reads_is_code(sweep):
    path = write_method(
        sweep.parent, body="x = x * len(self.grid['weight'])", extra="grid = {'weight': [1, 2]}"
    )
    assert changes_key(sweep, path, path.read_text().replace("[1, 2]", "[1, 2, 3]"))


def test_code_has_the_same_digest_on_every_python():
    # Python 3.11 to 3.14 all give this, and differ in how they parse and print the code.
    code = """
class A:
    def f(self, *a, b=u"é", **c):
        for (x, y) in a:
            yield f"{x!r:>{y}} {c['k']:{y}.2f}" "!", lambda: (x, ...), b"\\0"
"""
    assert code_digests({"a": code}) == {"a": "3f99b475959bd21208163fda"}


def test_a_stage_version_changes_only_what_depends_on_it(sweep, monkeypatch):
    write_method(sweep.parent)

    def keys():
        manifest = plan(sweep).manifest
        (data,), (setting,) = manifest.datasets, manifest.settings
        return np.array([data.identity, setting.key, data.score_keys["mcc"]])

    for stage, expected in {"data": [1, 1, 0], "train": [0, 1, 0], "scoring": [0, 0, 1]}.items():
        before = keys()
        monkeypatch.setitem(STAGE_VERSIONS, stage, 99)
        assert (keys() != before).tolist() == expected


@pytest.mark.parametrize(
    "top, body",
    [
        ("import lab.losses", ""),
        ("from lab import losses", ""),
        ("", "from lab.losses import SCALE"),
        ("from loose.helper import SCALE", ""),
        ("", "import importlib; importlib.import_module('lab.losses')"),
        ("import importlib; importlib.import_module('lab' + '.losses')", ""),
        ("import runpy; runpy.run_path('{elsewhere}/lab/constants.py')", ""),
        ("import sys; sys.path.insert(0, '{elsewhere}/lab')", "import constants"),
    ],
)
def test_own_code_counts_wherever_it_lies(sweep, elsewhere, top, body, monkeypatch):
    write(elsewhere / "lab/__init__.py", "")
    write(elsewhere / "lab/losses.py", "from .constants import SCALE")
    write(elsewhere / "loose/helper.py", "from lab.constants import SCALE")
    constants, unused = (
        write(elsewhere / "lab/constants.py", "SCALE = 1"),
        elsewhere / "lab/plots.py",
    )
    path = write_method(sweep.parent, body=body)
    path.write_text(top.format(elsewhere=elsewhere) + "\n" + path.read_text())
    assert changes_key(sweep, constants, "SCALE = 2")
    assert not changes_key(sweep, constants, "SCALE = 2  # a comment")
    assert not changes_key(sweep, unused, "WIDTH = 3")


def test_a_programs_own_import_of_a_helper_is_neither_used_nor_replaced(sweep, elsewhere):
    helper = write(elsewhere / "lab_defaults.py", "WEIGHT = 1.5")
    path = write_method(sweep.parent, extra="other: float = lab_defaults.WEIGHT")
    path.write_text("import lab_defaults\n" + path.read_text())
    module = __import__("lab_defaults")
    write(helper, "WEIGHT = 2.5")
    assert plan(sweep).manifest.settings[0].options["other"] == 2.5
    assert sys.modules.pop("lab_defaults") is module


@pytest.mark.parametrize(
    "origin, counts", [('{"dir_info": {}}', True), ('{"archive_info": {}}', False)]
)
def test_an_installed_package_counts_if_it_came_from_source(
    sweep, tmp_path, origin, counts, monkeypatch
):
    site, name = tmp_path / "site-packages", f"installed_{counts}"
    module = write(site / name / "__init__.py", "SCALE = 1")
    for file, text in {
        "direct_url.json": origin,
        "RECORD": f"{name}/__init__.py,,",
        "METADATA": "Name: x",
    }.items():
        write(site / f"{name}-1.dist-info" / file, text)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(
        own_code, "installed_from_source", own_code.installed_from_source.__wrapped__
    )
    write_method(sweep.parent, body=f"import {name}")
    assert changes_key(sweep, module, "SCALE = 2") is counts


@pytest.mark.parametrize(
    "declaration, value",
    [
        ("Path | None = None", "weights/a.txt"),
        ("Path | None = None", "weights"),
        ("list[Path] = []", "[weights/a.txt]"),
        ("dict[str, Path] = {}", "{first: weights/a.txt}"),
        ("str = ''", "weights/a.txt"),
        ("Path = Path('weights/a.txt')", None),
    ],
)
def test_every_file_option_counts_by_its_content(sweep, declaration, value):
    path = write_method(sweep.parent, extra=f"start: {declaration}")
    path.write_text("from pathlib import Path\n" + path.read_text())
    write(sweep, SWEEP.replace("mine", f"{{mine: {{start: {value}}}}}") if value else SWEEP)
    file = write(sweep.parent / "weights/a.txt", "1")
    assert changes_key(sweep, file, "2") and not changes_key(sweep, file, "2")
    keys, moved = run_keys(sweep), sweep.parent.rename(sweep.parent.with_name("moved"))
    assert run_keys(moved / "s.yaml") == keys


def test_the_files_of_data_sets_and_metrics_count_too(sweep):
    dataset = """
        from pathlib import Path
        import numpy as np, torch
        from disbench import Factor, Generated
        class Mixed(Generated):
            matrix: Path | None = None
            def factors(self):
                return [Factor("a"), Factor("b")]
            def render(self, values):
                return values @ torch.tensor(np.loadtxt(self.matrix)).float()
    """
    metric = """
        from pathlib import Path
        from disbench import Metric
        class Read(Metric):
            file: Path | None = None
            def score(self, sample):
                return float(self.file.read_text())
    """
    for name, text in {
        "datasets/mixed.py": dataset,
        "metrics/read.py": metric,
        "a.txt": "1 0\n0 1",
        "b.txt": "1 2\n0 1",
        "c.txt": "0.25",
    }.items():
        write(sweep.parent / name, text)
    write(
        sweep,
        "{seeds: 1, datasets: {mixed: {matrix: [a.txt, b.txt]}}, methods: untrained, metrics: {mcc: , read: {file: c.txt}}}",
    )
    runs = run(sweep, sweep.parent / "out").runs
    assert runs["run"].is_unique and runs["mcc"].is_unique and set(runs["read"]) == {0.25}
    write(sweep.parent / "c.txt", "0.75")
    assert set(run(sweep, sweep.parent / "out").runs["read"]) == {0.75}


def test_the_command_says_what_changed_and_trains_the_new_code(sweep, elsewhere):
    folder = sweep.parent
    late = "import importlib\nx = x * importlib.import_module('lab_' + 'late').SCALE * helper.SCALE"
    path = write_method(folder, body=late, extra="start: Path = Path('start.txt')")
    header = (
        f"import sys; sys.path.append('{elsewhere}')\nfrom pathlib import Path\nimport helper\n"
    )
    path.write_text(header + path.read_text())
    for file in (elsewhere / "helper.py", elsewhere / "lab_late.py", folder / "start.txt"):
        write(file, "SCALE = 1")

    def said(*options):
        result = command_here("run", "s.yaml", "--jobs", "1", "--no-report", *options, cwd=folder)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    assert "not reused" not in said()
    first = (folder / "results/s_runs.csv").read_text().split(",ok,")[1][:8]
    write(elsewhere / "lab_late.py", "SCALE = -30")
    assert "lab_late.py changed" in said()
    assert (folder / "results/s_runs.csv").read_text().split(",ok,")[1][:8] != first
    assert "1 stored, 0 to train" in said()
    write(elsewhere / "helper.py", "SCALE = 2")
    write(folder / "start.txt", "other")
    write(sweep, SWEEP.replace("steps: 2", "steps: 3"))
    assert (
        "Stored runs of mine are not reused: the code of helper changed; the file behind start "
        "changed; train.steps changed from 2 to 3."
    ) in said("--dry-run")
