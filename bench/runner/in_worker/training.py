"""Training a stack for some seconds at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load

from ...core.errors import describe
from ...core.files import edited_files, file_digest
from ...core.noise import RESTART, derived_seed
from ...plugins import own_code
from ...train import fast
from ...train.arrays import Tensors, from_group, in_group, json_tensor, json_value, to_bytes
from ...train.checkpoint import restore_trainer, save_trainer
from ...train.instance import Instance, Member
from ...train.plain import Plain
from ...train.state.capturing import StateLost
from ...train.trainer import Trainer
from .finishing import Attempt, finish
from .jobs import Finished, Segment, TrainingJob
from .process import held, open_data, training_data, use_threads


def train_segment(job: TrainingJob, checkpoint: bytes | None, seconds: float) -> Segment:
    """Continue from `checkpoint` for about `seconds`."""
    open_data(job.data)
    use_threads(job.stack.threads)
    held.models.clear()
    started_again = ""
    try:
        try:
            training = _under_way(job, checkpoint) or Training(job, checkpoint)
        except StateLost as reason:
            training, started_again = Training(job), str(reason)
        training.advance(seconds)
    except fast.NotStackable as reason:
        return Segment(progress=0.0, not_stackable=str(reason))
    if training.progress < 1:
        checkpoint = training.checkpoint()
        held.training = ((job.stack.key, checkpoint), training)
        return Segment(checkpoint, training.progress, training.seconds, started_again=started_again)
    use_threads(1)
    finished = training.finished()
    return Segment(seconds=training.seconds, finished=finished, started_again=started_again)


def _under_way(job: TrainingJob, checkpoint: bytes | None) -> "Training | None":
    key, training = held.training or (None, None)
    held.training = None
    return training if key == (job.stack.key, checkpoint) else None


class Training:
    """All the restarts of a job's runs: in one recorded stack, or else one after the other."""

    def __init__(self, job: TrainingJob, checkpoint: bytes | None = None) -> None:
        self.job = job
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
        if checkpoint:
            self._resume(load(checkpoint))

    @property
    def progress(self) -> float:
        done = map(_progress, self.started)
        return sum(done) / len(self.groups)

    def advance(self, seconds: float) -> None:
        with self._working():
            deadline = time.monotonic() + seconds
            while self.progress < 1:
                self._advance_group(deadline)
                if time.monotonic() > deadline:
                    break

    def checkpoint(self) -> bytes:
        errors = [trainer if isinstance(trainer, str) else None for trainer in self.started]
        about = {
            "errors": errors,
            "seconds": [self.seconds, self.core_seconds],
            "code": self.other_code,
        }
        tensors = {"about": json_tensor(about)}
        for number, trainer in enumerate(self.started):
            if isinstance(trainer, Trainer):
                tensors |= in_group(str(number), save_trainer(trainer))
        return to_bytes(tensors)

    def finished(self) -> list[Finished]:
        attempts = [
            Attempt(error=trainer) if isinstance(trainer, str) else Attempt.of(trainer, row)
            for trainer, group in zip(self.started, self.groups, strict=True)
            for row in range(len(group))
        ]
        found = []
        for number in range(len(self.job.runs)):
            # The restart with the lowest loss is kept, which needs no labels.
            own = attempts[number * self.restarts : (number + 1) * self.restarts]
            best = min(own, key=lambda attempt: attempt.final_loss)
            with self._working():
                best = best.fitted()
            with self._noting_code():
                found.append(finish(self.job, number, best))
        spent = self.core_seconds if self.job.stack.device == "cpu" else self.seconds
        extras = {"seconds": spent / len(found), "other_code": self.other_code}
        return [replace(one, run=one.run.model_copy(update=extras)) for one in found]

    def _advance_group(self, deadline: float) -> None:
        is_new = not self.started or _progress(self.started[-1]) == 1
        number = len(self.started) if is_new else len(self.started) - 1
        try:
            if is_new:
                self.started.append(self._trainer(number))
            trainer = self.started[number]
            assert isinstance(trainer, Trainer)
            trainer.advance(deadline - time.monotonic())
        except (fast.NotStackable, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            if len(self.job.runs) > 1:
                raise  # whose fault it is, is unknown; the command tries smaller stacks
            self.started[number:] = [describe(error, self.job.recipe.plugin.files)]

    def _trainer(self, number: int) -> Trainer:
        recipe, members = self.job.recipe, self.groups[number]
        if self.job.stack.recorded:
            return Trainer(fast.stack(recipe, members, self.data), self.data)
        return Trainer(Plain(Instance(recipe, members[0])), self.data)

    def _resume(self, tensors: Tensors) -> None:
        about = json_value(tensors["about"])
        (self.seconds, self.core_seconds), self.other_code = about["seconds"], about["code"]
        if edited := edited_files(self.other_code):
            raise StateLost(f"{edited[0]} has changed")
        for number, error in enumerate(about["errors"]):
            self.started.append(error or self._restored(number, from_group(str(number), tensors)))

    def _restored(self, number: int, saved: Tensors) -> Trainer:
        try:
            trainer = self._trainer(number)
            restore_trainer(trainer, saved)
        except (StateLost, fast.NotStackable, MemoryError, torch.OutOfMemoryError):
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
