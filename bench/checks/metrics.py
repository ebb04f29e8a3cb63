"""The contract of a metric, tried on a good code, a constant one and shuffled latents."""

from typing import Any

import numpy as np
import torch

from ..core.factors import Factor
from ..plugins.options import options_of
from ..plugins.sources import Plugin
from ..scoring.decoder import Decoder
from ..scoring.metric import Metric, Sample, evaluate
from .findings import Finding, require, run_checks
from .options import any_changes, require_effects

ROWS = 1500
FACTORS = [Factor("a", "ordered", 4), Factor("b", "categorical", 3)]


def check_metric(plugin: Plugin, cls: type[Metric]) -> list[Finding]:
    rng = np.random.default_rng(0)
    values = rng.integers(0, [4, 3], (ROWS, 2))
    good, other = (
        np.c_[values, np.zeros(ROWS)] + 0.3 * rng.normal(size=(ROWS, 3)) for _ in range(2)
    )

    def sample_of(codes: np.ndarray) -> Sample:
        z = torch.tensor(codes, dtype=torch.float32)
        decoder = Decoder(
            lambda z: (z + z.sum(1, True)).sin(),
            lambda n: torch.randn(n, 3),
            torch.tensor(good).float().sigmoid(),
            z,
            lambda _: z + torch.randn_like(z),
        )
        return Sample(codes, values, FACTORS, 0, decoder, [Sample(other, values, FACTORS)])

    def scores(sample: Sample, **options: Any) -> np.ndarray:
        torch.manual_seed(0)
        return np.array(list(evaluate(plugin.name, cls(**options), sample).values()))

    def gives_its_scores() -> None:
        found, (low, high) = scores(sample_of(good)), cls.bounds
        require(
            low <= found.min() and found.max() <= high,
            f"it gave {found}, outside its `bounds` of {cls.bounds}",
        )

    def determinism() -> None:
        require(
            (scores(sample_of(good)) == scores(sample_of(good))).all(),
            "two calls differ; seed with sample.seed",
        )

    def leaves_the_sample_alone() -> None:
        scores(sample := sample_of(good))
        require(
            (sample.codes == good).all() and (sample.values == values).all(),
            "it changes the sample, which other metrics share",
        )

    def constant_codes() -> None:
        scores(sample_of(np.ones_like(good)))
        scores(sample_of(good * [1, 1, 0]))

    def latent_order() -> None:
        shuffled = scores(sample_of(good[:, [2, 1, 0]]))
        require(
            np.allclose(shuffled, scores(sample_of(good)), rtol=0.1, atol=0.05),
            "it depends on the order of the latents",
        )

    def options_have_an_effect() -> None:
        rarely_moving = np.c_[good[:, :2], good[:, 0] * (np.arange(ROWS) % 20 == 0)]
        samples = [sample_of(good), sample_of(rarely_moving), sample_of(good / 1e5)]

        def differs(options: dict[str, Any]) -> bool:
            return any(not np.array_equal(scores(s, **options), scores(s)) for s in samples)

        own = {name: o for name, o in options_of(cls).items() if name not in options_of(Metric)}
        require_effects(own, lambda option: any_changes(option, option.default, differs))

    others = [
        determinism,
        leaves_the_sample_alone,
        constant_codes,
        latent_order,
        options_have_an_effect,
    ]
    return run_checks(plugin, gives_its_scores, others)
