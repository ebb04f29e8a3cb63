import json

import pytest
import torch
from helpers import command, plan, run_keys, write, write_method

from disbench import InputError
from disbench.bench.sweep.reading import read_sweep, shipped_studies

CLEAN = """\
seeds: 2
datasets: [sector]
methods:
  beta_vae: {beta: [0.1, 1]}
metrics: [mcc]
train: {steps: 300000, lr: 0.001}
"""


def planned(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "my études.yaml"
    path.write_bytes(text.encode(encoding))
    return plan(path).manifest


@pytest.mark.parametrize(
    "old, new, encoding",
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("", "", "utf-16"),
        ("300000", "3e5", "utf-8"),
        ("300000", "300_000", "utf-8"),
        ("0.001", "1e-3", "utf-8"),
        ("0.001", "'1E-3'", "utf-8"),
        ("[sector]", "sector", "utf-8"),
        ("[sector]", "\n  - Sector:", "utf-8"),
        ("beta_vae", "beta-vae", "utf-8"),
        ("beta_vae", "Beta_VAE", "utf-8"),
        ("  beta_vae", "  - BetaVAE", "utf-8"),
        ("[mcc]", "MCC", "utf-8"),
        ("seeds: 2", "---\nseeds: [0, 1]  # two", "utf-8"),
        ("{steps: 300000,", "{<<: {steps: 3e5, lr: 5},", "utf-8"),
    ],
)
def test_ways_of_writing_the_same_sweep(tmp_path, old, new, encoding):
    assert planned(tmp_path, CLEAN.replace(old, new), encoding) == planned(tmp_path, CLEAN)


BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n"
    for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("beta_vae", "beta_vea", r"line 4, column 3: .*Did you mean 'beta_vae'"),
        ("{beta:", "{betta:", r"line 4, column 14: .*Did you mean 'beta'"),
        ("metrics", "metrcs", r"line 5, column 1: .*Did you mean 'metrics'"),
        ("steps", "stepz", r"line 6, column 9: .*Did you mean 'steps'"),
        ("[mcc]", "[mcc, mgi]", r"line 5, column 16: .*Did you mean 'mig'"),
        ("seeds: 2", "seeds: 2\nseeds: 3", "line 2.*duplicate key 'seeds', first on line 1"),
        ("[sector]", "[sector, Sector]", "listed twice"),
        ("[0.1, 1]", "[1, 1.0]", "a value twice"),
        ("[0.1, 1]", "[]", "beta cannot be"),
        ("[0.1, 1]", "-1", "greater than or equal to 0"),
        ("[0.1, 1]", "true", "must be a number"),
        ("[0.1, 1]", "nan", "finite"),
        ("300000", "2.5", "steps cannot be 2.5"),
        ("  beta_vae", "\tbeta_vae", "line 4.*tab"),
        ("{beta: [0.1, 1]}", "4", "key: value"),
        ("seeds: 2", "seeds: 0", "at least 1"),
        ("seeds: 2", "seeds: [1, 1]", "listed twice"),
        ("seeds: 2", "seeds: 1e12", "past the limit"),
        ("seeds: 2", "seeds: 1e999", "count"),
        ("seeds: 2", "name: ../up", "file name"),
        ("seeds: 2", "name: store", "file name"),
        ("seeds: 2", "rank_by: mig", "unknown score 'mig'"),
        ("seeds: 2", "select: mig", "uses the factors"),
        ("seeds: 2", "seeds: 1\nselect: udr", "at least 2"),
        ("lr: 0.001", "network: conv", "takes pictures"),
        ("lr: 0.001", "network: resnet", "unknown network"),
        ("[sector]", "[dsprites]", "disbench download dsprites"),
        ("[sector]", "[arrays]", "needs a `path`"),
        ("{beta:", "{datasets: sectr, beta:", "Did you mean 'sector'"),
        ("seeds: 2", "seeds: &loop [*loop]", "limit"),
        pytest.param("seeds: 2", BOMB, "aliases expanded", id="alias bomb"),
        pytest.param("seeds: 2", "seeds: " + "[" * 5000, "nested deeper", id="deep"),
        pytest.param("seeds: 2", "#" * 2**21, "larger than the limit", id="large"),
        pytest.param(
            "lr: 0.001",
            f"lr: {list(range(1, 999))}, width: {list(range(1, 999))}",
            "past the limit",
            id="runs",
        ),
        pytest.param(CLEAN, "", "lists no methods", id="empty"),
    ],
)
def test_mistakes_are_named_and_placed(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, CLEAN.replace(old, new))


def test_bad_input_exits_2_with_nothing_written(tmp_path):
    write(tmp_path / "s.yaml", "methods: [pca")
    result = command("run", "s.yaml", cwd=tmp_path)
    assert (
        result.returncode == 2
        and "s.yaml, line 1" in result.stderr
        and "Traceback" not in result.stderr
    )
    assert not (tmp_path / "results").exists()


def test_train_keys_go_from_sweep_to_data_set_to_method():
    settings = plan(
        {
            "datasets": {"sector": None, "box": {"dim": [3, 4], "train": {"steps": 20}}},
            "methods": {"ae": None, "grae": {"steps": 30}, "pca": None},
            "metrics": "mcc",
            "train": {"steps": 10, "lr": [0.1, 0.2]},
        }
    ).manifest.settings
    steps = {(s.dataset, s.method): (s.train["steps"], s.train["latents"]) for s in settings}
    assert [steps["sector", "ae"], steps["box (dim=4)", "ae"], steps["box (dim=3)", "grae"]] == [
        (10, 2),
        (20, 4),
        (30, 3),
    ]
    params = {
        m: [json.loads(s.params) for s in settings if (s.dataset, s.method) == ("sector", m)]
        for m in ("grae", "pca")
    }
    assert params == {
        "grae": [{"beta": 0.03, "steps": 30, "lr": lr} for lr in (0.1, 0.2)],
        "pca": [{}],
    }


def test_one_name_stands_for_a_list_of_one():
    sweep = {"datasets": {"box": {"score": "u2"}}, "methods": "pca", "metrics": "mcc"}
    assert plan(sweep).manifest.datasets[0].factors == ["u2"]


def test_tuning_uses_grids_that_suit_the_data():
    methods = {"beta_vae": None, "gdrae": {"ortho": 1}, "grae": {"tune": False}}
    settings = plan(
        {"datasets": ["sector", "hues"], "methods": methods, "metrics": "mcc", "tune": True}
    ).manifest.settings
    betas = {
        d: [s.options["beta"] for s in settings if (s.dataset, s.method) == (d, "beta_vae")]
        for d in ("sector", "hues")
    }
    assert betas == {
        "sector": [0.003, 0.01, 0.03, 0.1, 0.3, 1],
        "hues": [beta / 16 for beta in (1, 2, 4, 6, 8, 16)],
    }
    assert [sum(s.method == m for s in settings) for m in ("gdrae", "grae")] == [6, 2]


def test_an_edit_changes_exactly_the_keys_that_depend_on_it(tmp_path):
    helper = write(tmp_path / "methods/_helper.py", "SCALE = 1")
    parent = write_method(tmp_path, "parent", body="from _helper import SCALE")
    write(tmp_path / "methods/child.py", "from .parent import Mine\nclass Child(Mine): pass")
    write_method(tmp_path, "other")
    sweep = write(
        tmp_path / "s.yaml", "{datasets: sector, methods: [parent, child, other], metrics: mcc}"
    )

    def changed_by(path, text):
        before = run_keys(sweep)
        path.write_text(text)
        return {name for name, keys in run_keys(sweep).items() if keys != before[name]}

    assert changed_by(helper, "SCALE = 2") == {"parent", "child"}
    assert changed_by(parent, parent.read_text() + "\n# a comment\n") == set()
    assert changed_by(parent, parent.read_text().replace("1.0", "2.0")) == {"parent", "child"}
    assert changed_by(sweep, sweep.read_text().replace("mcc", "[mig, mcc], seeds: 9")) == set()
    assert changed_by(sweep, sweep.read_text().replace("seeds: 9", "train: {steps: 7000}")) == {
        "parent",
        "child",
        "other",
    }


@pytest.mark.parametrize(
    "line",
    [
        "import _helper as h",
        "from . import _helper as h",
        "from methods import _helper as h",
        "import methods._helper as h",
        "from tools import deep as h",
    ],
)
def test_ways_of_importing_a_helper(tmp_path, line):
    for path in ("methods/_helper.py", "tools/deep.py"):
        write(tmp_path / path, "WEIGHT = 7.0")
    write(
        tmp_path / "methods/mine.py",
        f"{line}\nfrom disbench.methods.ae import Autoencoder\nclass Mine(Autoencoder):\n    w: float = h.WEIGHT",
    )
    write(tmp_path / "methods/broken.py", "not python at all")
    sweep = write(tmp_path / "s.yaml", "{datasets: sector, methods: mine, metrics: mcc}")
    assert plan(sweep).manifest.settings[0].options == {"w": 7.0}


@pytest.mark.parametrize(
    "code, message",
    [("x = (", "mine.py, line 1"), ("\n1 / 0", "mine.py, line 2: ZeroDivisionError")],
)
def test_an_error_in_a_plugin_points_at_its_line(tmp_path, code, message):
    write(tmp_path / "methods/mine.py", code)
    with pytest.raises(InputError, match=message):
        plan(write(tmp_path / "s.yaml", "{datasets: sector, methods: mine, metrics: mcc}"))


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_are_valid(name):
    file = read_sweep(shipped_studies()[name])
    datasets = file.content.get("datasets", {})  # a benchmark supplies its own
    official = ("dsprites", "cars3d", "smallnorb", "shapes3d")
    for label in [label for label in datasets if str(label).endswith(official)]:
        # A look-alike stands in for the file, which is not in the repository.
        datasets[label] = (datasets[label] or {}) | {"use": "sprites", "vary": ["x", "y"]}
    assert plan(file).manifest.settings


def test_planning_takes_one_thread_and_leaves_the_callers_number(tmp_path):
    plugin = """
        import torch
        from disbench.datasets.sector import Sector
        class Counting(Sector):
            def render(self, values):
                assert torch.get_num_threads() == 1
                return super().render(values)
    """
    write(tmp_path / "datasets/counting.py", plugin)
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        plan(write(tmp_path / "s.yaml", "{datasets: counting, methods: ae, metrics: mcc}"))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(usual)
