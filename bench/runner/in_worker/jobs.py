"""What the command asks of a worker, and what comes back."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.supervision import Sees
from ...data.opened import DataSpec
from ...scoring.metric import FactorMean
from ...store.records import Progress, Run, Scores, Stack, library_versions
from ...store.store import Store
from ...sweep.metrics import MetricSpec
from ...train.instance import Member, Recipe


@dataclass(frozen=True)
class TrainingJob:
    stack: Stack
    data: DataSpec
    recipe: Recipe
    runs: list[Member]
    files: list[dict[str, Any]]  # for each run, the options that name files, by content
    folder: Path  # the sweep file's
    sees: Sees
    metrics: dict[str, MetricSpec]  # to score along the way
    may_go_on: bool  # whether its runs could later be trained for more steps
    external: bool
    convolutional: bool

    def record(self, member: Member, error: str = "") -> Run:
        return Run(
            method=self.recipe.plugin.name,
            options=member.options,
            train=self.recipe.train,
            shape=self.recipe.shape,
            labels=self.recipe.labels,
            external=self.external,
            seed=member.seed,
            status="failed" if error else "ok",
            error=error,
            precision="bf16" if self.stack.bf16 else "fp32",
            device=self.stack.device,
            engine="recorded" if self.stack.recorded else "plain",
            stack=len(self.runs),
            threads=self.stack.threads,
            versions=library_versions(),
        )


@dataclass(frozen=True)
class Finished:
    run: Run
    arrays: bytes | None = None  # a failed run has none
    warning: str = ""


@dataclass(frozen=True)
class Turn:
    """What is asked of one segment."""

    seconds: float
    stop: bool = False  # end the runs where they are
    checkpoint_up_to: float = math.inf  # bytes of weights, past which none is wanted this time
    store: Store | None = None  # to write it to. Without one, it comes back with the segment.


@dataclass(frozen=True)
class Segment:
    """Some seconds of a stack's training."""

    ticket: str = ""  # with which the same worker goes on
    checkpoint: bytes = b""  # after the last step too, if the runs could go on
    has_checkpointed: bool = False
    disk_error: OSError | None = None  # which is no fault of the runs
    weight_bytes: int = 0
    busy_seconds: float = 0.0  # of this segment, on anything but the checkpoint
    progress: float = 1.0
    seconds: float = 0.0  # of the whole stack so far
    finished: list[Finished] | None = None
    not_stackable: str = ""  # why nothing was trained
    most_runs: int = 0  # likewise: how many runs a stack of this kind should have
    started_again: str = ""  # why the checkpoint was not used
    runs: list[Progress] = field(default_factory=list)
    warning: str = ""


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Scores] = field(default_factory=dict)  # by metric
    errors: dict[str, str] = field(default_factory=dict)
    by_factor: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def keep(self, metric: str, scores: Scores) -> None:
        self.scores[metric] = {name: float(value) for name, value in scores.items()}
        means = {name: value for name, value in scores.items() if isinstance(value, FactorMean)}
        self.by_factor[metric] = {
            name: mean.by_factor
            for name, mean in means.items()
            if all(map(math.isfinite, mean.by_factor))
        }
