"""Each stage's version stands in the keys of stored results, and these numbers stand behind it.

If a test here fails, the stage now gives other results. Either mend that, or raise its number in
bench/core/versions.py and add the new values with `python tests/test_stage_versions.py`. The values
of a version are never changed. A change to a shipped plug-in alone needs neither, since its code is
in the key, so the data sets, methods and metrics here use only what the harness provides.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, grid_factors, noisy_code, open_data, plain, recipe, stacked, write

import disbench
from disbench.bench.checks.small_runs import PICTURES, VECTORS, RandomData
from disbench.bench.core.noise import Noise
from disbench.bench.core.versions import STAGE_VERSIONS
from disbench.bench.data.feed import Feed
from disbench.bench.train.saved_model import encode

PINNED = ROOT / "tests/data/stage_values.json"
DATASET = """
import torch
from disbench import Factor, Generated

class Pinned(Generated):
    pictures: bool = False

    def factors(self):
        return [Factor("a", "ordered", 30), Factor("b", "ordered", 30), Factor("c", "ordered", 20)]

    def render(self, values):
        x = (values / 9 @ torch.arange(192.0).view(3, 64).cos()).sin().abs()
        return x.view(-1, 1, 8, 8) if self.pictures else x[:, :3]
"""
METHOD = """
import torch
from disbench import CoordinateMLP, Method

class Pinned(Method):
    stackable = True

    def build(self):
        super().build()
        self.scales = CoordinateMLP(self.setup.latents, 1, 4, 1)
        self.register_buffer("centre", torch.zeros(()))

    def loss(self, x, step):
        z = self.encoder(x) + 0.1 * step.normal((len(x), 4)) + 0.1 * torch.randn(len(x), 4)
        jacobian = step.jacobian(self.decode, step.uniform((4, 4)), self.jacobian_columns(2))
        return {
            "error": self.reconstruction(self.decoder(z), x),
            "scales": step.progress * self.scales(z).square().sum((1, 2)),
            "gram": jacobian.gram_sum(jacobian.columns @ jacobian.columns.mT).mean(),
        }

    def fit(self, x):
        self.centre += x.mean() + torch.rand(())

    def encode(self, x):
        return self.encoder(x) + self.centre
"""


def summary(values):
    """Two numbers that change with the size and with the order of the values."""
    flat = np.asarray(values, float).ravel()
    return [np.abs(flat).mean(), np.abs(flat) @ np.linspace(0, 2, len(flat)) ** 4 / len(flat)]


def data_values(folder):
    write(folder / "datasets/pinned.py", DATASET)
    rows = "".join(f'{n % 7};"{n * n % 11},5";{"ab"[n % 2]}\n' for n in range(60))
    table = write(folder / "table.csv", "x;y;kind\n" + rows)
    opened = {
        "vectors": open_data("pinned", folder, correlate=["a", "b"], hold_out={"c": [0, 3]}),
        "columns": open_data("pinned", folder, standardize="columns", vary=["a", "b"], noise=0.1),
        "pictures": open_data("pinned", folder, pictures=True, size=4, noise=0.1),
        "table": open_data("arrays", path=str(table), factors="kind"),
    }
    return {
        name: [
            *summary(Feed(data).batches(Noise([3]), 5, 8).x),
            *summary(Feed(data).sample(1, 8).x),
            *summary(next(data.examples(data.scored_rows[:8]))),
            *summary(data.scored_values[:50]),
        ]
        for name, data in opened.items()
    }


def train_values(folder):
    write(folder / "methods/pinned.py", METHOD)
    found = {}
    for data in (VECTORS, PICTURES, RandomData((1, 64, 64))):
        made = recipe("pinned", data, folder, latents=4, batch_size=4, steps=4, lr=1e-4)
        for engine, trainer in {
            "plain": plain(made, data, 3),
            "recorded": stacked(made, data, [3]),
        }.items():
            trainer.advance()
            instance = trainer.fit(0)
            codes = encode(instance, [data.sample(0, 4).x[0]])
            losses = trainer.curves.means(0)[:, -1].tolist()
            found[f"{engine} {data.shape}"] = [*summary(codes), *losses]
    return found


def scoring_values(folder):
    values = grid_factors((4, 6, 9, 500), rows=900)
    codes = noisy_code(values, 5, noise=0.2, mixing=0.2)
    kinds = ["categorical", "ordered", "cyclic", "continuous"]
    factors = [disbench.Factor(kind, kind) for kind in kinds]
    sample = disbench.Sample(codes, values, factors)
    targets = [sample.classes[sample.train, 0], sample.values[sample.train, 3]]
    trees = (codes[sample.train], targets, codes[sample.test])
    z = torch.tensor(codes, dtype=torch.float32)
    decoder = disbench.Decoder(torch.sin, torch.rand, z, z)
    found = {
        "information": sample.information / sample.entropies,
        "standardized": sample.standardized[sample.test] * sample.active,
        "one latent": disbench.explained_by_one_latent(sample),
        "matching": disbench.matched_mean(disbench.spearman(codes, values)),
        "boosted trees": disbench.boosted_trees(*trees)[0],
        "reference trees": disbench.reference_trees(*trees, 0)[0],
        "strays": disbench.Sample(np.vstack([codes[1:], codes[:1] * 99]), values, factors).spread,
        "decoder": decoder.jacobian(z[:9]) * decoder.squared_error(),
    }
    return {name: summary(numbers) for name, numbers in found.items()}


STAGES = {"data": data_values, "train": train_values, "scoring": scoring_values}


@pytest.mark.parametrize("stage", STAGE_VERSIONS)
def test_a_stage_gives_the_results_of_its_version(stage, tmp_path):
    pinned = json.loads(PINNED.read_text())[f"{stage} {STAGE_VERSIONS[stage]}"]
    found = STAGES[stage](tmp_path)
    assert found.keys() == pinned.keys()
    for name, values in found.items():
        # Processors round differently, and training magnifies that.
        assert values == pytest.approx(pinned[name], rel=1e-3 if stage == "train" else 1e-5), name


if __name__ == "__main__":
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    for stage, version in STAGE_VERSIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["DISBENCH_HOME"] = scratch
            pinned.setdefault(f"{stage} {version}", STAGES[stage](Path(scratch)))
    PINNED.write_text(json.dumps(pinned, indent=1) + "\n")
