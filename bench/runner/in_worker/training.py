"""Training a stack for some seconds at a time."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load
from torch.nn.parameter import is_lazy

from ...core.errors import describe
from ...core.files import edited_files, file_digest
from ...core.noise import RESTART, derived_seed
from ...plugins import own_code
from ...store.records import Point, Progress
from ...store.store import Store
from ...train import fast
from ...train.arrays import (
    Tensors,
    from_group,
    in_group,
    json_tensor,
    json_value,
    to_bytes,
    to_file,
)
from ...train.checkpoint import restore_trainer, save_trainer
from ...train.engine import WORKER_FAULTS
from ...train.instance import Instance, Member
from ...train.plain import Plain
from ...train.state.capturing import StateLost
from ...train.trainer import Trainer
from .finishing import Attempt, finish
from .jobs import Finished, Segment, TrainingJob, Turn
from .process import held, open_data, prepare, training_data, use_threads
from .sizing import sized_stack
from .watch import Watch

NOT_THE_RUNS_FAULT = (fast.NotStackable, fast.TooLarge, *WORKER_FAULTS)


def first_segment(job: TrainingJob, checkpoint: bytes | None, turn: Turn) -> Segment:
    """Start the stack's training, or resume it from `checkpoint`."""
    prepare(job.data, job.stack.device)
    held.models.clear()
    held.training = None

    def training() -> Training:
        try:
            return Training(job, checkpoint)
        except StateLost as reason:
            return Training(job, started_again=str(reason))

    return _segment(job, training, turn)


def next_segment(ticket: str, turn: Turn) -> Segment | None:
    """Go on after the segment that gave the ticket. None if this worker no longer holds it."""
    if held.training is None or held.training[0] != ticket:
        return None
    (_, training), held.training = held.training, None
    training.started_again = ""
    return _segment(training.job, lambda: training, turn)


def _segment(job: TrainingJob, make: Callable[[], Training], turn: Turn) -> Segment:
    started = time.monotonic()
    use_threads(job.stack.threads)
    try:
        training = make()
        if not (turn.stop and training.started):
            training.advance(turn.seconds)
    except fast.NotStackable as reason:
        return Segment(progress=0.0, not_stackable=str(reason))
    except fast.TooLarge as limit:
        return Segment(progress=0.0, most_runs=max(limit.models // job.recipe.train["restarts"], 1))
    segment = Segment(
        ticket=uuid.uuid4().hex,
        weight_bytes=training.weight_bytes,
        progress=training.progress,
        seconds=training.seconds,
        started_again=training.started_again,
        runs=training.progress_of_runs(),
        warning=training.watch.warning,
        busy_seconds=time.monotonic() - started,
    )
    is_unfinished = training.progress < 1
    if is_unfinished and not turn.stop:
        held.training = (segment.ticket, training)
        is_due = segment.weight_bytes <= turn.checkpoint_up_to
        return _with_checkpoint(segment, training, turn.store) if is_due else segment
    # Before `fit`, which may change the models.
    checkpoint = to_bytes(training.checkpoint()) if is_unfinished or job.may_go_on else b""
    if job.stack.device == "cpu":  # a GPU waits for this, so its worker keeps its share of cores
        use_threads(1)
    return replace(segment, checkpoint=checkpoint, finished=training.finished())


def _with_checkpoint(segment: Segment, training: Training, store: Store | None) -> Segment:
    if store is None:
        return replace(segment, checkpoint=to_bytes(training.checkpoint()), has_checkpointed=True)
    try:
        with store.writing_checkpoint(training.job.stack.key) as path:
            to_file(training.checkpoint(), path)
    except OSError as error:
        return replace(segment, disk_error=error)
    return replace(segment, has_checkpointed=True)


class Training:
    """All the restarts of a job's runs: in one recorded stack, or else one after the other."""

    def __init__(
        self, job: TrainingJob, checkpoint: bytes | None = None, started_again: str = ""
    ) -> None:
        self.job, self.started_again = job, started_again
        self.data = training_data(open_data(job.data), job.sees, job.stack.device)
        self.restarts = job.recipe.train["restarts"]
        members = [
            Member(run.options, derived_seed(run.seed, RESTART, number) if number else run.seed)
            for run in job.runs
            for number in range(self.restarts)
        ]
        self.groups = [members] if job.stack.recorded else [[member] for member in members]
        self.started: list[Trainer | str] = []  # for each group so far, its trainer or its error
        self.seconds = self.core_seconds = 0.0
        self.other_code: dict[str, str] = {}
        self.watch = Watch(job)
        if checkpoint:
            self._resume(load(checkpoint))

    @property
    def progress(self) -> float:
        done = map(_progress, self.started)
        return sum(done) / len(self.groups)

    @property
    def weight_bytes(self) -> int:
        engines = [trainer.engine for trainer in self.started if isinstance(trainer, Trainer)]
        models = [instance.model for engine in engines for instance in engine.instances]
        tensors = [t for model in models for t in (*model.parameters(), *model.buffers())]
        return sum(
            tensor.nbytes for tensor in tensors if not is_lazy(tensor) and not tensor.is_sparse
        )

    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.progress < 1:
            with self._working():
                trainer = self._advance_group(deadline)
            if isinstance(trainer, Trainer):
                with self._noting_code():
                    self.watch.score_if_due(trainer)
            if time.monotonic() > deadline:
                break

    def progress_of_runs(self) -> list[Progress]:
        """That of each run's best restart so far."""
        return [self.watch.progress_of(attempt) for attempt in self._best_attempts()]

    def checkpoint(self) -> Tensors:
        errors = [trainer if isinstance(trainer, str) else None for trainer in self.started]
        about = {
            "errors": errors,
            "seconds": [self.seconds, self.core_seconds],
            "code": self.other_code,
            "along": [[options, point.model_dump()] for options, point in self.watch.points],
        }
        tensors = {"about": json_tensor(about)}
        for number, trainer in enumerate(self.started):
            if isinstance(trainer, Trainer):
                tensors |= in_group(str(number), save_trainer(trainer))
        return tensors

    def finished(self) -> list[Finished]:
        found = []
        for number, best in enumerate(self._best_attempts()):
            with self._working():
                fitted = best.fitted()
            with self._noting_code():
                one = finish(self.job, number, fitted)
            one.run.along = self.watch.progress_of(best).along
            if self.progress < 1 and best.trainer:
                one.run.stopped_at = best.trainer.step
            found.append(one)
        spent = self.core_seconds if self.job.stack.device == "cpu" else self.seconds
        extras = {"seconds": spent / len(found), "other_code": self.other_code}
        return [replace(one, run=one.run.model_copy(update=extras)) for one in found]

    def _best_attempts(self) -> list[Attempt]:
        """For each run, the restart with the lowest loss, which needs no labels."""
        attempts = [
            Attempt(error=trainer) if isinstance(trainer, str) else Attempt.of(trainer, row)
            for trainer, group in zip(self.started, self.groups, strict=False)
            for row in range(len(group))
        ]
        starts = range(0, len(attempts), self.restarts)
        own = (attempts[start : start + self.restarts] for start in starts)
        return [min(restarts, key=lambda attempt: attempt.final_loss) for restarts in own]

    def _advance_group(self, deadline: float) -> Trainer | str:
        unfinished = (n for n, trainer in enumerate(self.started) if _progress(trainer) < 1)
        number = next(unfinished, len(self.started))
        try:
            if number == len(self.started):
                self.started.append(self._trainer(number))
            trainer = self.started[number]
            assert isinstance(trainer, Trainer)
            trainer.advance(deadline - time.monotonic(), self.watch.steps_until_due(trainer))
        except NOT_THE_RUNS_FAULT:
            raise
        except Exception as error:
            if len(self.job.runs) > 1:
                raise  # whose fault it is, is unknown; the command tries smaller stacks
            self.started[number : number + 1] = [describe(error, self.job.recipe.plugin.files)]
        return self.started[number]

    def _trainer(self, number: int) -> Trainer:
        recipe, members = self.job.recipe, self.groups[number]
        if self.job.stack.recorded:
            return Trainer(sized_stack(self.job, members, self.data), self.data)
        return Trainer(Plain(Instance(recipe, members[0])), self.data)

    def _resume(self, tensors: Tensors) -> None:
        about = json_value(tensors["about"])
        (self.seconds, self.core_seconds), self.other_code = about["seconds"], about["code"]
        self.watch.points = [(options, Point(**point)) for options, point in about.get("along", [])]
        if edited := edited_files(self.other_code):
            raise StateLost(f"{edited[0]} has changed")
        for number, error in enumerate(about["errors"]):
            self.started.append(error or self._restored(number, from_group(str(number), tensors)))

    def _restored(self, number: int, saved: Tensors) -> Trainer:
        try:
            trainer = self._trainer(number)
            restore_trainer(trainer, saved)
        except (StateLost, *NOT_THE_RUNS_FAULT):
            raise
        except Exception as error:
            raise StateLost(describe(error, self.job.recipe.plugin.files)) from error
        return trainer

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Around the work that counts as training time."""
        wall, core = time.monotonic(), time.process_time()
        with self._noting_code():
            yield
        self.seconds += time.monotonic() - wall
        self.core_seconds += time.process_time() - core

    @contextmanager
    def _noting_code(self) -> Iterator[None]:
        """A method may run files that no reading of it could find, as by a computed name."""
        plugin = self.job.recipe.plugin
        if plugin.shipped:
            yield
            return
        with own_code.watching() as executed:
            yield
        for path in executed.difference(plugin.files, self.other_code):
            self.other_code[path] = file_digest(Path(path))


def _progress(trainer: Trainer | str) -> float:
    return 1.0 if isinstance(trainer, str) or trainer.finished else trainer.step / trainer.steps
