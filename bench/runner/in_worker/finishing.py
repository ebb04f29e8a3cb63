"""From a trained model to the record and the arrays that are stored."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial

import torch
from safetensors.torch import load
from torch import Tensor

from ...core.errors import InputError, describe
from ...core.noise import seed_global_generators
from ...data.opened import OpenDataset
from ...plugins.file_options import require_same_files
from ...scoring.decoder import Decoder
from ...scoring.metric import Sample
from ...train.arrays import in_group, to_bytes
from ...train.external import External, require_scored_order
from ...train.instance import Instance
from ...train.method import has_decoder
from ...train.saved_model import decode, encode, load_model, prior, sample_posterior, save_model
from ...train.trainer import Diverged, Trainer
from .exhibits import run_exhibits
from .jobs import Finished, TrainingJob
from .process import held, open_data

DECODER_ROWS = 1000


@dataclass(frozen=True)
class Attempt:
    """One restart of a run: a model of a trainer, or an error."""

    trainer: Trainer | None = None
    row: int = 0
    error: str = ""

    @classmethod
    def of(cls, trainer: Trainer, row: int) -> Attempt:
        return cls(error=trainer.errors[row]) if row in trainer.errors else cls(trainer, row)

    @property
    def final_loss(self) -> float:
        if self.trainer is None:
            return math.inf
        return self.trainer.curves.final_loss(self.row, self.trainer.step)

    def fitted(self) -> Attempt:
        if self.trainer is None:
            return self
        try:
            self.trainer.fit(self.row)
        except Exception as error:
            return Attempt(error=describe(error, self.trainer.recipe.plugin.files))
        return self


def finish(job: TrainingJob, number: int, attempt: Attempt) -> Finished:
    """The outcome of the job's run of this number."""
    if attempt.trainer is None:
        return Finished(job.record(job.runs[number], attempt.error))
    try:
        return _finished(job, number, attempt.trainer, attempt.row)
    except Exception as error:
        return Finished(job.record(job.runs[number], describe(error, job.recipe.plugin.files)))


def codes_of(instance: Instance, data: OpenDataset) -> Tensor:
    """Of the scored rows."""
    seed_global_generators(instance.member.seed)
    if not isinstance(instance.model, External):
        return encode(instance, data.examples(data.scored_rows))
    with instance.running():
        codes = instance.model.codes_of(data.examples(data.scored_rows), len(data.scored_rows))
    if type(instance.model).make_encoder is None:
        require_scored_order(codes.numpy(), data.scored_values, data.scored_rows)
    return codes


def sample_of(codes: Tensor, data: OpenDataset, decoder: Decoder | None) -> Sample:
    return Sample(codes.numpy(), data.scored_values, data.factors, 0, decoder, shape=data.shape)


def decoder_of(instance: Instance, data: OpenDataset, codes: Tensor) -> Decoder | None:
    if not has_decoder(instance.model):
        return None

    examples = torch.cat(list(data.examples(data.scored_rows[:DECODER_ROWS])))
    return Decoder(
        partial(decode, instance),
        partial(prior, instance),
        examples,
        codes[:DECODER_ROWS],
        partial(sample_posterior, instance),
    )


def _finished(job: TrainingJob, number: int, trainer: Trainer, row: int) -> Finished:
    data, instance = open_data(job.data), trainer.engine.instances[row]
    model, run = instance.model, job.record(job.runs[number])
    require_same_files(type(model), run.options, job.folder, job.files[number])
    saved = {} if job.external else save_model(instance, next(data.examples(data.scored_rows)))
    codes = codes_of(instance, data)
    decoder = decoder_of(instance, data, codes)
    run.reconstruction = decoder.squared_error() if decoder else None
    if not (codes.isfinite().all() and math.isfinite(run.reconstruction or 0)):
        raise Diverged("the codes or reconstructions are not finite")
    run.parameters = sum(weight.numel() for weight in model.parameters())
    run.model_seed = instance.member.seed
    curves = dict(zip(trainer.engine.terms, trainer.curves.means(row, trainer.step), strict=True))
    scaling = {"offset": torch.tensor(data.offset), "scale": torch.tensor(data.scale)}
    arrays = to_bytes(
        {"codes": codes}
        | saved
        | in_group("data", scaling)
        | in_group("curve", curves)
        | in_group("exhibit", run_exhibits(data, codes, decoder))
    )
    if job.external:
        return Finished(run, arrays)
    held.models[hashlib.sha256(arrays).hexdigest()] = instance
    return Finished(run, arrays, _reloading_fault(instance, arrays))


def _reloading_fault(instance: Instance, arrays: bytes) -> str:
    """An author should hear of it now, and not on the day that the model is needed."""
    if instance.recipe.plugin.shipped:
        return ""
    try:
        load_model(instance.recipe, instance.member, load(arrays))
    except InputError as error:
        return f"its scores stand, but its models cannot be loaded again: {error}"
    return ""
