"""Scoring the codes that training gave."""

import numpy as np
from safetensors.torch import load

from ...core.errors import InputError, describe
from ...core.noise import seed_global_generators
from ...data.opened import DataSpec
from ...scoring.metric import NotFinite, Sample, evaluate
from ...scoring.yardsticks import noise_sample, perfect_sample
from ...store.records import Run
from ...sweep.metrics import MetricSpec
from ...train.arrays import to_bytes
from ...train.instance import Member, Recipe
from ...train.saved_model import load_model
from .exhibits import contact_sheet
from .finishing import decoder_of, sample_of
from .jobs import Scored
from .process import held, open_data, use_threads

Metrics = dict[str, MetricSpec]


def score_run(
    spec: DataSpec, recipe: Recipe, member: Member, run: Run, arrays: bytes, metrics: Metrics
) -> Scored:
    """The model is needed only for its decoder. It is the one that trained, if that is still
    here, and otherwise a reloaded one that gives the same outputs."""
    data, tensors = open_data(spec), load(arrays)
    use_threads(1)
    codes, decoder, fault = tensors["codes"], None, ""
    try:
        if not run.external:
            instance = held.models.pop(run.arrays_sha256, None)
            decoder = decoder_of(instance or load_model(recipe, member, tensors), data, codes)
    except InputError as error:
        if run.reconstruction is not None:
            fault = f"its model does not load, so train it again with another --out ({error})"
    sample = sample_of(codes, data, decoder)
    return score_sample(sample, metrics, fault)


def score_seeds(spec: DataSpec, codes: list[np.ndarray], metrics: Metrics) -> list[Scored]:
    """`codes` are each seed's, of the first scored rows."""
    data = open_data(spec)
    use_threads(1)
    samples = [Sample(z, data.scored_values[: len(z)], data.factors) for z in codes]
    for sample in samples:
        sample.peers = [other for other in samples if other is not sample]
    return [score_sample(sample, metrics) for sample in samples]


def score_yardsticks(
    spec: DataSpec, latents: int, metrics: Metrics
) -> tuple[Scored, Scored, bytes]:
    """The ceiling, the chance level and the contact sheet."""
    data = open_data(spec)
    use_threads(1)
    ceiling, chance = (
        score_sample(make(data.scored_values, data.factors, latents), metrics)
        for make in (perfect_sample, noise_sample)
    )
    return ceiling, chance, to_bytes(contact_sheet(data))


def score_sample(sample: Sample, metrics: Metrics, decoder_fault: str = "") -> Scored:
    scored = Scored()
    for name, spec in metrics.items():
        try:
            metric = spec.metric()
            if metric.needs == "decoder" and decoder_fault:
                raise InputError(decoder_fault)
            # A method without a decoder, or a seed whose peers all failed, has no such score.
            has_input = {"decoder": sample.decoder, "seeds": sample.peers}.get(metric.needs, True)
            applies = has_input and sample.codes.shape[1] >= metric.fewest_latents
            seed_global_generators(0)
            scored.keep(name, evaluate(name, metric, sample) if applies else {})
        except (Exception, SystemExit) as error:
            scored.errors[name] = f"{name}: {describe(error, spec.plugin.files)}"
            if isinstance(error, NotFinite):
                scored.keep(name, error.finite)
                scored.errors[name] = str(error)
    return scored
