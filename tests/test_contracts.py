import re

import pytest
from helpers import ROOT, write, write_method

from disbench import check
from disbench.bench.cli import main
from disbench.bench.plugins.finding import available
from disbench.bench.plugins.sources import KINDS

SHIPPED = [path for kind in KINDS for path in available(kind, None).values()]


def failures(path):
    return {f.name: f.message for f in check(path) if f.status == "FAIL"}


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_shipped_plugins_keep_the_contract(path):
    # A stored data set needs a file, which test_official_datasets.py gives each of them.
    assert [
        f for f in check(path) if f.status != "ok" and not re.search("--path|no decoder", f.message)
    ] == []


def test_every_shipped_plugin_is_documented():
    for kind in KINDS:
        page = (ROOT / "docs" / f"{kind}.md").read_text(encoding="utf-8")
        assert [name for name in available(kind, None) if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "body, extra, name, advice",
    [
        ("", "unused: float = 2.0", "hyperparameters have an effect", "unused"),
        ("x = x + time.time() % 1", "", "determinism", "two runs"),
        ("", "def encode(self, x):\n    return self.encoder(x)[:, :1]", "shapes", "setup.latents"),
        ("", "grid = {'weight': [1, 2, 3, 4, 5, 6, 7]}", "citation and grid", "at most 6"),
        ("", "grid = {'wieght': [1, 2]}", "citation and grid", "Did you mean 'weight'"),
        ("return {'a': (0 * self.encoder(x)).sqrt().sum()}", "", "trains", "not finite"),
        ("return {'a': self.decoder(self.encoder(x))}", "", "trains", "one value per example"),
        ("x = y", "", "trains", "mine.py, line 11: NameError"),
        (
            "",
            "def fit(self, x):\n    self.centred = lambda z: z - x.mean()\n"
            "def encode(self, x):\n    return getattr(self, 'centred', torch.clone)(self.encoder(x))",
            "save and reload",
            "buffers",
        ),
    ],
)
def test_a_faulty_method_is_told_what_to_fix(tmp_path, body, extra, name, advice):
    assert advice in failures(write_method(tmp_path, body=body, extra=extra))[name]


def test_faulty_metrics_and_data_sets(tmp_path):
    metric = """
        import numpy as np
        from disbench import Metric
        class First(Metric):
            def score(self, sample):
                return abs(np.corrcoef(sample.codes[:, 0], sample.values[:, 0])[0, 1])
    """
    with pytest.warns(RuntimeWarning):
        assert set(failures(write(tmp_path / "metrics/first.py", metric))) == {
            "constant codes",
            "latent order",
        }
    dataset = """
        from disbench import Factor, Generated
        class Line(Generated):
            def factors(self):
                return [Factor("a"), Factor("b")]
            def render(self, values):
                return values[:, :1]
    """
    assert (
        "'b'" in failures(write(tmp_path / "datasets/line.py", dataset))["factors have an effect"]
    )


def test_the_check_and_list_commands(tmp_path, capsys):
    path = write_method(tmp_path, body="x = x if step.index > 2 else -x")
    assert main(["check", str(path)]) == 0
    assert (
        "note  stacking: it trains as plain PyTorch. It cannot be stacked"
        in capsys.readouterr().out
    )
    assert main(["check", str(write_method(tmp_path))]) == 0
    assert (
        "With `stackable = True`, 10 seeds on vectors would train about" in capsys.readouterr().out
    )
    assert main(["check", str(write(tmp_path / "methods/empty.py", "x = 1"))]) == 1
    assert main(["list", "--plugins", str(tmp_path)]) == 0
    listing = capsys.readouterr().out
    assert (
        "Higgins" in listing
        and "beta=4.0 x pixels/4096 (vectors: 0.03)" in listing
        and "weight=1.0" in listing
    )


@pytest.mark.parametrize("name", ["mean", "lr_factor"])
def test_a_hyperparameter_that_hides_a_function_is_named(tmp_path, name):
    path = write_method(tmp_path, extra=f"{name}: float = 0.5")
    assert f"hides Method.{name}()" in failures(path)["loads"]
