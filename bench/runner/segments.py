"""Taking one stack through its segments on a worker, with checkpoints on the way."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

from ..store.store import Store
from .in_worker.jobs import Segment, TrainingJob, Turn
from .in_worker.process import prepare
from .in_worker.training import first_segment, next_segment
from .workers import Deaths, JobFailed, OutOfTime, Worker, WorkerLost

GRACE_SECONDS = 5.0  # after the time limit, before a worker is taken to hang
SCORING_SECONDS = 3600.0  # more, for a call that also encodes or scores
CHECKPOINT_SHARE = 0.015  # of the training time
MOST_UNSAVED_SECONDS = 300.0
FIRST_GUESS = 50e6  # bytes of weights that are checkpointed in a second


class CannotStart(JobFailed):
    """A worker cannot be made ready for the stack, so no part of the stack would fare better."""


class Pace:
    """Spaces checkpoints out by what the last one cost."""

    def __init__(self) -> None:
        self.rate, self.unsaved_seconds, self.interval = FIRST_GUESS, 0.0, 0.0

    def affordable_bytes(self, after_seconds: float) -> float:
        """Of weights, for a checkpoint after so much more training."""
        unsaved = self.unsaved_seconds + after_seconds
        if unsaved >= MOST_UNSAVED_SECONDS:
            return math.inf
        return CHECKPOINT_SHARE * unsaved * self.rate

    def note(self, segment: Segment, whole_seconds: float) -> None:
        self.unsaved_seconds += segment.busy_seconds
        if segment.has_checkpointed:
            cost = max(whole_seconds - segment.busy_seconds, 1e-6)
            self.rate, self.unsaved_seconds = segment.weight_bytes / cost, 0.0
            self.interval = min(cost / CHECKPOINT_SHARE, MOST_UNSAVED_SECONDS)


class Segments:
    """The worker holds the models between segments, and a local one writes its own checkpoints."""

    def __init__(self, job: TrainingJob, worker: Worker, store: Store, limit: float | None) -> None:
        self.job, self.worker, self.store, self.limit = job, worker, store, limit
        self.budget = limit * len(job.runs) if limit and not job.external else math.inf
        self.pace, self.left, self.ticket = Pace(), self.budget, ""
        self.can_move = True  # to another worker, without starting again

    def __iter__(self) -> Iterator[Segment]:
        """Ends with one that holds the finished runs, unless the caller gives up before that."""
        self._drop_kept_ending()
        deaths, furthest = Deaths(), 0.0
        while True:
            try:
                segment = self._next()
            except WorkerLost as lost:
                deaths.note(lost)
                segment = None
            except OutOfTime:
                raise JobFailed(f"it hung past the time limit of {self.limit:g} s") from None
            if segment is None:
                self.ticket = ""
                continue
            if segment.progress > furthest:  # so the place of any earlier death has been passed
                deaths, furthest = Deaths(), segment.progress
            self.ticket, self.left = segment.ticket, self.budget - segment.seconds
            self.can_move &= not segment.started_again
            yield segment
            if segment.finished is not None:
                return

    def _next(self) -> Segment | None:
        turn = self._turn()
        call: Callable[[], Segment | None]
        if self.ticket:
            call = partial(next_segment, self.ticket, turn)
        else:
            self._prepare()
            call = partial(first_segment, self.job, self._stored_checkpoint(), turn)
        grace = SCORING_SECONDS if turn.stop or self.job.metrics else GRACE_SECONDS
        patience = max(self.left, 0) + grace if self.budget < math.inf else None
        started = time.monotonic()
        segment = self.worker.call(call, patience)
        if segment and segment.disk_error:
            raise segment.disk_error
        if segment and segment.finished is None:
            if segment.checkpoint:
                self.store.save_checkpoint(self.job.stack.key, segment.checkpoint)
            self.pace.note(segment, time.monotonic() - started)
        return segment

    def _turn(self) -> Turn:
        length, stop = self.worker.segment_seconds, self.left <= 0
        if self.worker.keeps_its_process:
            return Turn(
                min(length, self.left), stop, self.pace.affordable_bytes(length), self.store
            )
        length = max(length, self.pace.interval) if self.can_move else math.inf
        return Turn(min(length, self.left), stop)

    def _prepare(self) -> None:
        self.worker.start_afresh()
        try:
            self.worker.persist(partial(prepare, self.job.data, self.job.stack.device))
        except JobFailed as error:
            raise CannotStart(str(error)) from None

    def _drop_kept_ending(self) -> None:
        """A kept last checkpoint serves only a stack that says that it continues it."""
        stack, ending = self.job.stack, self.store.path("endings", self.job.stack.key)
        if not stack.continues and ending.exists():
            ending.unlink()
            self.store.save_checkpoint(stack.key, None)

    def _stored_checkpoint(self) -> bytes | None:
        stack = self.job.stack
        own = self.store.checkpoint(stack.key)
        return own or (self.store.checkpoint(stack.continues) if stack.continues else None)
