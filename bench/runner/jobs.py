"""The work that runs in worker processes. It never touches the store, so a worker needs no disk."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from ..api.models import Model, encode
from ..core.errors import describe
from ..core.imports import import_for_good
from ..core.noise import derived_seed
from ..data.on_device import DeviceData
from ..data.opened import DataSpec, OpenDataset
from ..plugins.loading import load_class
from ..plugins.sources import Plugin
from ..scoring.decoder import Decoder
from ..scoring.metric import Sample, evaluate
from ..scoring.yardsticks import noise_sample, perfect_sample
from ..store.records import Run, Scores, Stack, library_versions
from ..sweep.plan import MetricSpec
from ..train.checkpoint import EarlierFailure, restore_state, save_state, to_bytes
from ..train.method import Method, has_decoder
from ..train.trainer import Diverged, Member, Outcome, Trainer, TrainingData
from .devices import prepare_gpu
from .exhibits import contact_sheet, run_exhibits

DECODER_ROWS = 1000
PEER_ROWS = 2000
RESTART = -5  # the noise stream that seeds restarts

# Each process keeps its latest of each, since consecutive jobs usually share them.
_held: dict[str, tuple[object, Any]] = {}


@dataclass(frozen=True)
class TrainingJob:
    stack: Stack
    data: DataSpec
    method: Plugin
    train: dict[str, Any]
    runs: list[Member]


@dataclass(frozen=True)
class Segment:
    state: bytes
    progress: float
    seconds: float  # of the whole stack so far
    finished: list[tuple[Run, bytes | None]] | None  # each run's record and arrays


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Scores]  # by metric
    errors: dict[str, str]


def train_segment(job: TrainingJob, state: bytes | None, seconds: float) -> Segment:
    """Continue from `state` for about `seconds`."""
    data = _open(job.data)
    _use_threads(job.stack.threads)
    key, trainer = _held.pop("trainer", (None, None))
    if key != (job.stack.key, state):
        del trainer
        members = [
            Member(run.options, derived_seed(run.seed, RESTART, n) if n else run.seed)
            for run in job.runs
            for n in range(job.train["restarts"])
        ]
        trainer = Trainer(
            load_class(job.method, Method),
            members,
            job.train,
            _on_device(data, job.stack.device),
            job.stack.bf16,
            device=job.stack.device,
        )
        if state:
            restore_state(trainer, state)
    trainer.advance(seconds)
    state = save_state(trainer, {m: _described(e, job) for m, e in trainer.errors.items()})
    if not trainer.finished:
        _held["trainer"] = ((job.stack.key, state), trainer)
        return Segment(state, trainer.step / trainer.steps, trainer.seconds, None)
    _use_threads(1)
    outcomes, tries = trainer.outcomes(), job.train["restarts"]
    on_cpu = job.stack.device == "cpu"
    share = (trainer.core_seconds if on_cpu else trainer.seconds) / len(job.runs)
    finished = [
        _finish(job, run, data, outcomes[n * tries : (n + 1) * tries], share)
        for n, run in enumerate(job.runs)
    ]
    return Segment(state, 1.0, trainer.seconds, finished)


def score_run(
    spec: DataSpec, method: Plugin, run: Run, arrays: bytes, metrics: dict[str, MetricSpec]
) -> Scored:
    data, model = _open(spec), Model(method, run, arrays).method
    _use_threads(1)
    codes = encode(model, data.examples(data.scored_rows))
    decoder = _decoder(model, data, codes[:DECODER_ROWS])
    return _score(Sample(codes.numpy(), data.scored_values, data.factors, 0, decoder), metrics)


def peer_codes(spec: DataSpec, method: Plugin, run: Run, arrays: bytes) -> Any:
    data = _open(spec)
    _use_threads(1)
    model = Model(method, run, arrays).method
    return encode(model, data.examples(data.scored_rows[:PEER_ROWS])).numpy()


def score_seeds(spec: DataSpec, codes: list[Any], metrics: dict[str, MetricSpec]) -> list[Scored]:
    data = _open(spec)
    _use_threads(1)
    samples = [Sample(z, data.scored_values[:PEER_ROWS], data.factors) for z in codes]
    for sample in samples:
        sample.peers = [other for other in samples if other is not sample]
    return [_score(sample, metrics) for sample in samples]


def score_yardsticks(
    spec: DataSpec, latents: int, metrics: dict[str, MetricSpec]
) -> tuple[Scored, Scored, bytes]:
    """The ceiling, the chance level and the contact sheet."""
    data = _open(spec)
    _use_threads(1)
    ceiling, chance = (
        _score(make(data.scored_values, data.factors, latents), metrics)
        for make in (perfect_sample, noise_sample)
    )
    return ceiling, chance, to_bytes(contact_sheet(data))


def prepare(spec: DataSpec) -> None:
    """Do the slow first-time work that should count against no run's time."""
    import_for_good("torch._dynamo")  # torch.optim imports it on first use
    _open(spec)


def _open(spec: DataSpec) -> OpenDataset:
    key = (spec.identity, spec.options)
    if _held.get("data", (None,))[0] != key:
        _held.clear()
        _use_threads(1)
        _held["data"] = (key, OpenDataset(spec))
    return _held["data"][1]


def _on_device(data: OpenDataset, device: str) -> TrainingData:
    if device == "cpu":
        return data
    if "on_device" not in _held:
        _held["on_device"] = (device, DeviceData(data, device, prepare_gpu()))
    return _held["on_device"][1]


def _use_threads(threads: int) -> None:
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Decaying weights and saturated gradients become subnormal, which slows a CPU manyfold.
    torch.set_flush_denormal(True)


def _described(error: Exception, job: TrainingJob) -> str:
    return str(error) if isinstance(error, EarlierFailure) else describe(error, job.method.files)


def record(job: TrainingJob, member: Member, shape: tuple[int, ...], error: str = "") -> Run:
    return Run(
        method=job.method.name,
        options=member.options,
        train=job.train,
        shape=shape,
        seed=member.seed,
        status="failed" if error else "ok",
        error=error,
        precision="bf16" if job.stack.bf16 else "fp32",
        device=job.stack.device,
        stack=len(job.runs),
        threads=job.stack.threads,
        versions=library_versions(),
    )


def _finish(
    job: TrainingJob, member: Member, data: OpenDataset, restarts: list[Outcome], seconds: float
) -> tuple[Run, bytes | None]:
    """Keep the restart with the lowest loss, which needs no labels."""
    outcome = min(restarts, key=lambda outcome: outcome.final_loss)
    try:
        if outcome.error or outcome.model is None:
            raise outcome.error or AssertionError
        model, run = outcome.model, record(job, member, data.shape)
        codes = encode(model, data.examples(data.scored_rows[:DECODER_ROWS]))
        decoder = _decoder(model, data, codes)
        run.reconstruction = decoder.squared_error() if decoder else None
        if not (codes.isfinite().all() and math.isfinite(run.reconstruction or 0)):
            raise Diverged("the codes or reconstructions are not finite")
        run.parameters = sum(weight.numel() for weight in model.parameters())
        groups = {
            "model": model.state_dict(),
            "data": {"offset": torch.tensor(data.offset), "scale": torch.tensor(data.scale)},
            "curve": outcome.curves,
            "exhibit": run_exhibits(data, codes, decoder),
        }
        arrays = to_bytes({f"{g}/{n}": t for g, group in groups.items() for n, t in group.items()})
    except Exception as error:
        run, arrays = record(job, member, data.shape, _described(error, job)), None
    run.seconds = seconds
    return run, arrays


def _decoder(model: Method, data: OpenDataset, codes: torch.Tensor) -> Decoder | None:
    if not has_decoder(model):
        return None
    examples = torch.cat(list(data.examples(data.scored_rows[: len(codes)])))
    return Decoder(model.decode, model.prior, examples, codes)


def _score(sample: Sample, metrics: dict[str, MetricSpec]) -> Scored:
    scored = Scored({}, {})
    for name, spec in metrics.items():
        metric = spec.metric()
        # A method without a decoder, or a seed whose peers all failed, has no such score.
        applies = {"decoder": sample.decoder, "seeds": sample.peers}.get(metric.needs, True)
        torch.manual_seed(0)
        try:
            scored.scores[name] = evaluate(name, metric, sample) if applies else {}
        except Exception as error:
            scored.errors[name] = f"{name}: {describe(error, spec.plugin.files)}"
    return scored
