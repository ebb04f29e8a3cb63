"""Showing how far a sweep is, and how long remains."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column
from rich.text import Text

LOG_EVERY = 20  # seconds between lines, where there is no terminal to draw in
# Work that is taken back leaves rounding error, from which no time can be estimated.
LEAST_PERCENTAGE = 1e-6


class Tracker:
    def __init__(self, bar: Progress, runs: int, work: float) -> None:
        self.bar, self.runs = bar, runs
        self.finished: set[str] = set()
        self.task = bar.add_task(f"0/{runs} runs", total=work)
        self.logged = time.monotonic()
        self.lock = threading.Lock()
        self.stacks: dict[str, TaskID] = {}

    def show(self, stack: str, text: str, progress: float) -> None:
        """A line for a stack that is training."""
        with self.lock:
            if stack not in self.stacks:
                self.stacks[stack] = self.bar.add_task(text, total=1)
            self.bar.update(self.stacks[stack], description=text, completed=progress)

    def hide(self, stack: str) -> None:
        with self.lock:
            if stack in self.stacks:
                self.bar.remove_task(self.stacks.pop(stack))

    def finish(self, run: str) -> None:
        """A run that several of the sweep's entries share counts once."""
        self.finished.add(run)
        self.advance(0)

    def advance(self, work: float) -> None:
        with self.lock:
            text = f"{len(self.finished)}/{self.runs} runs"
            self.bar.update(self.task, advance=work, description=text)
            task = self.bar.tasks[0]
            is_due = self.bar.disable and time.monotonic() > self.logged + LOG_EVERY
            if is_due and work >= 0 and task.percentage >= LEAST_PERCENTAGE:
                self.logged = time.monotonic()
                left = timedelta(seconds=round((task.elapsed or 0) * (100 / task.percentage - 1)))
                self.bar.console.print(f"{text}, {task.percentage:.0f}%, about {left} remaining")
                for stack in self.bar.tasks[1:]:
                    self.bar.console.print(Text(f"  {stack.description}"), soft_wrap=True)


@contextmanager
def tracking(console: Console, runs: int, work: float) -> Iterator[Tracker]:
    columns = (BarColumn(20), TaskProgressColumn())
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        TextColumn("left"),
        TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    with bar:
        yield Tracker(bar, runs, work)
