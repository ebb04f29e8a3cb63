"""Scoring codes that were made elsewhere."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import InputError, position_of, unknown
from ..core.factors import FACTOR_KINDS, Factor
from ..plugins.finding import find
from ..plugins.loading import load_class
from ..scoring.doubts import doubts_about
from ..scoring.metric import FactorMean, Metric, Sample, evaluate, require_scorable
from ..scoring.yardsticks import noise_sample, perfect_sample
from ..user_files.frames import as_frame, factors_of, numbers_of, require_same_order

DEFAULT_METRICS = ("mig", "dci", "identifiability", "mcc")
RELIABLE_ROWS = 500
Metrics = str | type | Sequence[str | type] | Mapping[Any, Mapping[str, Any] | None]
Kinds = str | Sequence[str] | Mapping[Any, str] | None


class Scores(dict[str, float]):
    """The scores by name, with what they were made from."""

    def __init__(self, scores: dict[str, float], sample: Sample) -> None:
        super().__init__({name: float(value) for name, value in scores.items()})
        names = pd.Index([factor.name for factor in sample.factors], name="factor")
        means = {name: value for name, value in scores.items() if isinstance(value, FactorMean)}
        # A row for each factor, and a column for each score that is a mean over them.
        self.by_factor = pd.DataFrame({name: mean.by_factor for name, mean in means.items()}, names)
        # For each score that has one, a row for each latent and a column for each factor.
        self.matrices = {
            name: pd.DataFrame(mean.matrix, columns=names).rename_axis("latent")
            for name, mean in means.items()
            if mean.matrix is not None
        }


def score(
    codes: Any,
    factors: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    kinds: Kinds = None,
    seed: int = 0,
    *,
    peers: Sequence[Any] = (),
    yardsticks: bool = False,
    plugins: str | Path | None = None,
) -> Scores:
    """Score (N, K) codes against (N, F) factors: arrays, tensors or data frames.

    `kinds` is one kind for all factors, one per factor, or a mapping from name or position.
    `peers` are other seeds' codes of the same rows, for `udr` and `agreement`.
    `yardsticks` adds NAME_ceiling and NAME_chance, the scores of a perfect code and of noise.
    `plugins` is a folder that holds a metrics/ folder.
    """
    chosen = _metrics(metrics, Path(plugins) if plugins else None)
    sample = _sample(codes, factors, kinds, seed, peers)
    for name, metric in chosen.items():
        if metric.needs == "decoder":
            raise InputError(f"{name} needs a model's decoder, so it is scored only in a sweep")
        if metric.needs == "seeds" and not len(peers):
            raise InputError(f"{name} compares seeds: pass the other seeds' codes as `peers`")
        require_scorable(name, metric, sample)
    if len(sample.codes) < RELIABLE_ROWS:
        warnings.warn(
            f"scores on only {len(sample.codes)} rows are biased; "
            "compare them with the ceiling and chance level",
            stacklevel=2,
        )
    for doubt in doubts_about(sample):
        warnings.warn(doubt, stacklevel=2)
    scores: dict[str, float] = {}
    for name, metric in chosen.items():
        scores |= evaluate(name, metric, sample)
    if yardsticks:
        for suffix, make in (("ceiling", perfect_sample), ("chance", noise_sample)):
            yardstick = make(sample.values, sample.factors, sample.codes.shape[1])
            for name, metric in chosen.items():
                if metric.needs == "factors":
                    found = evaluate(name, metric, yardstick)
                    scores |= {f"{key}_{suffix}": float(value) for key, value in found.items()}
    return Scores(scores, sample)


def with_kinds(factors: list[Factor], kinds: Kinds) -> list[Factor]:
    names = [factor.name for factor in factors]
    if isinstance(kinds, str):
        kinds = [kinds] * len(factors)
    if kinds is not None and not isinstance(kinds, Mapping):
        if len(kinds) != len(factors):
            raise InputError(f"there are {len(kinds)} kinds for {len(factors)} factors")
        kinds = dict(enumerate(kinds))
    changed = list(factors)
    for key, kind in (kinds or {}).items():
        is_position = isinstance(key, int) and 0 <= key < len(factors)
        column = key if is_position else position_of("factor", key, names)
        if kind not in FACTOR_KINDS:
            raise InputError(unknown("kind", kind, FACTOR_KINDS))
        changed[column] = replace(factors[column], kind=kind)
    return changed


def _metrics(metrics: Metrics, folder: Path | None) -> dict[str, Metric]:
    if not isinstance(metrics, Mapping):
        metrics = dict.fromkeys([metrics] if isinstance(metrics, str | type) else metrics)
    chosen = {}
    for name, options in metrics.items():
        if isinstance(name, type):
            chosen[name.__name__] = name(**(options or {}))
        else:
            plugin = find("metrics", name, folder)
            chosen[plugin.name] = load_class(plugin, Metric)(**(options or {}))
    return chosen


def _sample(codes: Any, factors: Any, kinds: Kinds, seed: int, peers: Sequence[Any]) -> Sample:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to 2**32 - 1, not {seed}")
    code_table = as_frame(codes, "codes")
    factor_table = code_table.iloc[:, :0] if factors is None else as_frame(factors, "factors")
    (rows, latents), factor_rows = code_table.shape, len(factor_table)
    if rows != factor_rows or rows < max(latents, factor_table.shape[1]):
        sides_match = latents in factor_table.shape or rows == factor_table.shape[1]
        hint = " Is one transposed?" if sides_match or rows < latents else ""
        raise InputError(
            f"the codes are {code_table.shape} and the factors {factor_table.shape}: both need "
            f"one row per example, and more rows than columns.{hint}"
        )
    require_same_order(code_table, factor_table)
    described, values = factors_of(factor_table)
    others = [numbers_of(as_frame(peer, "peers"), "peers") for peer in peers]
    if any(len(other) != rows for other in others):
        raise InputError(f"each of the peers must hold codes of the same {rows} rows")
    return Sample(
        numbers_of(code_table, "codes"),
        values,
        with_kinds(described, kinds),
        seed,
        peers=[Sample(other, values, described, seed) for other in others],
    )
