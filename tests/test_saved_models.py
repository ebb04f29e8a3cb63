"""Models whose shape or state came about only during training."""

import subprocess
import sys

import pytest
import torch
from helpers import ROOT, environment, open_data, plain, recipe, run, write, write_method
from safetensors.torch import load

from disbench import InputError
from disbench.bench.data.feed import Feed
from disbench.bench.train.arrays import to_bytes
from disbench.bench.train.saved_model import load_model, save_model
from disbench.bench.train.state import kinds

LATE_LAYERS = {
    "an average made on the way": """
        def build(self):
            super().build()
            self.average = None
        def after_step(self):
            self.average = self.average or torch.optim.swa_utils.AveragedModel(self.encoder)
            self.average.update_parameters(self.encoder)
        def encode(self, x):
            return (self.average or self.encoder)(x)
    """,
    "a lazy layer": """
        def build(self):
            super().build()
            self.encoder.append(torch.nn.LazyLinear(2))
    """,
}
FITTED_PRIOR = """
    density = None
    def fit(self, x):
        {fit}
    def prior(self, count):
        return super().prior(count) if self.density is None else torch.tensor({draw}).float()
"""


def trained_and_reloaded(folder):
    data = open_data("sector")
    trainer, x = plain(recipe("mine", data, folder), data), Feed(data).sample(0, 50).x[0]
    trainer.advance()
    trained = trainer.fit(0)
    tensors = load(to_bytes(save_model(trained, x)))
    return trained.model, load_model(trained.recipe, trained.member, tensors).model, x


@pytest.mark.parametrize("name", LATE_LAYERS)
def test_layers_that_training_made_are_loaded(name, tmp_path):
    write_method(tmp_path, extra=LATE_LAYERS[name])
    trained, loaded, x = trained_and_reloaded(tmp_path)
    assert torch.equal(loaded.encode(x), trained.encode(x))


def test_a_prior_that_cannot_be_put_back_refuses_to_sample(tmp_path):
    fit = "from scipy.stats import gaussian_kde; self.density = gaussian_kde(x.T.numpy() + 9)"
    write_method(
        tmp_path, extra=FITTED_PRIOR.format(fit=fit, draw="self.density.resample(count).T")
    )
    trained, loaded, x = trained_and_reloaded(tmp_path)
    assert torch.equal(loaded.encode(x), trained.encode(x))
    with pytest.raises(InputError, match="another prior"):
        loaded.prior(3)


def test_a_class_imported_inside_a_function_is_found_by_a_new_process(tmp_path):
    fit = "from sklearn import mixture; self.density = mixture.GaussianMixture().fit(x.numpy() + 9)"
    write_method(tmp_path, extra=FITTED_PRIOR.format(fit=fit, draw="self.density.sample(count)[0]"))
    sweep = "{seeds: 1, datasets: sector, methods: mine, metrics: mcc, train: {steps: 2}}"
    (key,) = run(write(tmp_path / "s.yaml", sweep), tmp_path / "results").runs["run"]
    program = f"import disbench; print(float(disbench.load({key!r}).method.prior(500).mean()))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment()
    )
    assert float(printed) == pytest.approx(9, abs=0.2)


def test_a_closures_state_is_loaded_by_a_python_that_compiles_it_otherwise(monkeypatch):
    data = open_data("sector")
    trainer = plain(recipe("enclosed", data, ROOT / "tests/data/plugins"), data)
    trainer.advance()
    trained, x = trainer.fit(0), Feed(data).sample(0, 50).x[0]
    tensors, usual = load(to_bytes(save_model(trained, x))), kinds._code_digest
    monkeypatch.setattr(kinds, "_code_digest", lambda code: usual(code)[::-1])
    loaded = load_model(trained.recipe, trained.member, tensors).model
    assert loaded.temperature() == trained.model.temperature() < 1
