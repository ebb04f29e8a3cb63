"""Showing runs as they train: in the terminal, in the curves file and in TensorBoard."""

import re
import threading
import time
from importlib.util import find_spec
from typing import Any

from ..core.errors import InputError
from ..leaderboard.curves import LOSS, rows_of
from ..report.publishing import publish_curves
from ..report.settings import distinguishing_keys, setting_text
from ..store.records import Manifest, Progress, Stack, Underway
from ..store.store import Store
from .in_worker.jobs import Segment
from .progress import Tracker
from .stacks import Stacker

WRITING_SHARE = 1 / 50  # of the time, at most, goes to rewriting the curves file
MOST_SHOWN = 4  # loss terms, and scores


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise InputError(
            "--tensorboard needs TensorBoard: install disbench with its [tensorboard] extra"
        )


class Watcher:
    def __init__(
        self,
        manifest: Manifest,
        store: Store,
        stacker: Stacker,
        tracker: Tracker,
        tensorboard: bool,
    ) -> None:
        self.manifest, self.store, self.stacker, self.tracker = manifest, store, stacker, tracker
        self.board = TensorBoard(manifest, store, stacker) if tensorboard else None
        self._next_write, self._writing = 0.0, threading.Lock()

    def update(self, stack: Stack, segment: Segment) -> None:
        runs = dict(zip(stack.runs, segment.runs, strict=False))
        if self.board:
            for key, progress in runs.items():
                self.board.add(key, progress)
        if segment.finished is None:
            self.store.write(self.store.path("underway", stack.key), Underway(runs=runs))
            self.tracker.show(stack.key, self._summary(stack, segment.runs), segment.progress)
            self._write_curves()

    def ended(self, stack: Stack) -> None:
        self.store.path("underway", stack.key).unlink(missing_ok=True)
        self.tracker.hide(stack.key)

    def scored(self, key: str) -> None:
        if self.board:
            self.board.finish(key)
        self._write_curves()

    def _write_curves(self) -> None:
        started = time.monotonic()
        if started < self._next_write or not self._writing.acquire(blocking=False):
            return
        try:
            publish_curves(self.manifest, self.store)
            self._next_write = started + (time.monotonic() - started) / WRITING_SHARE
        finally:
            self._writing.release()

    def _summary(self, stack: Stack, runs: list[Progress]) -> str:
        """The latest values, as means over the stack's runs."""
        setting = self.stacker.runs[stack.runs[0]].setting
        losses = [{term: curve[-1] for term, curve in run.curves.items() if curve} for run in runs]
        scores = [run.along[-1].scores for run in runs if run.along]
        count = f" x{len(runs)}" if len(runs) > 1 else ""
        step = f"step {max(run.step for run in runs):,}/{setting.train['steps']:,}"
        parts = [
            f"{setting.method}{count} on {setting.dataset}, {step}",
            _means(losses),
            _means(scores),
        ]
        return " | ".join(filter(None, parts))


def _means(values: list[dict[str, Any]]) -> str:
    by_name: dict[str, list[float]] = {}
    for name, value in (item for own in values for item in own.items()):
        by_name.setdefault(name, []).append(value)
    shown = list(by_name.items())[:MOST_SHOWN]
    return ", ".join(f"{name} {sum(own) / len(own):.3g}" for name, own in shown)


class TensorBoard:
    """A folder of events for each run, under NAME/tensorboard."""

    def __init__(self, manifest: Manifest, store: Store, stacker: Stacker) -> None:
        self.manifest, self.store, self.stacker = manifest, store, stacker
        self.keys = distinguishing_keys(manifest)
        self.writers: dict[str, Any] = {}
        self.written: dict[str, set[tuple[str, int]]] = {}

    def add(self, key: str, progress: Progress) -> None:
        steps = self.stacker.runs[key].setting.train["steps"]
        for step, values in rows_of(progress, steps, whole_spans=True).items():
            self._write(key, step, values)

    def finish(self, key: str) -> None:
        run = self.store.run(key)
        if run and key in self.writers:
            for scores in run.scores.values():
                self._write(key, run.step, scores)
        if writer := self.writers.pop(key, None):
            writer.close()

    def _write(self, key: str, step: int, values: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        if key not in self.writers:
            # An earlier run's events there are replaced, since all are written from the start.
            self.writers[key] = SummaryWriter(self._folder(key), purge_step=0, flush_secs=5)
            self.written[key] = set()
        for name, value in values.items():
            if (name, step) not in self.written[key]:
                self.written[key].add((name, step))
                tag = (
                    f"loss/{name.removeprefix(LOSS)}" if name.startswith(LOSS) else f"score/{name}"
                )
                self.writers[key].add_scalar(tag, value, step)

    def _folder(self, key: str) -> str:
        run = self.stacker.runs[key]
        setting, keys = run.setting, self.keys[run.setting.dataset][run.setting.method]
        names = [
            setting.dataset,
            setting.method,
            setting_text(setting.train | setting.options, keys),
        ]
        safe = [re.sub(r"[^\w=,.+-]+|^\.", "_", name)[:100] for name in names if name]
        folder = self.store.out.joinpath(
            self.manifest.name, "tensorboard", *safe, f"seed{run.seed}"
        )
        return str(folder)
