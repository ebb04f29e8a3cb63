"""Checking and timing the GPU path, by running real sweeps on it and on the CPU."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch

from ..core.versions import __version__
from ..leaderboard.curves import LOSS
from ..runner.devices import describe_gpu, gpus_for_workers
from ..sweep.reading import Trial, find_sweep
from .results import Results
from .running import run

AGREEMENT, TIMING = Path("gpu_agreement"), Path("gpu_timing")
TOLERANCE = 0.01  # of a step's losses, which rounding stays well within for a few steps
LAST_START_SECONDS = 420.0  # after which no part begins, so that all ends within ten minutes
CELL = ["dataset", "method"]


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    passed: bool = True


class GPUReport:
    """With the device "cpu", the CPU stands in for the GPU, which rehearses the report."""

    def __init__(self, device: str, folder: Path) -> None:
        self.device, self.folder = device, folder
        self.started = time.monotonic()

    def __iter__(self) -> Iterator[Part]:
        yield self._hardware()
        parts: dict[str, Callable[[], tuple[str, bool]]] = {
            "Agreement with the CPU": self._agreement,
            "Speed": self._speed,
            "Repeating and resuming": self._repeating,
        }
        for title, make in parts.items():
            if time.monotonic() - self.started > LAST_START_SECONDS:
                yield Part(title, "It was not tried, since the time had run out.", passed=False)
            else:
                yield Part(title, *make())

    def _hardware(self) -> Part:
        lines = [
            f"disbench {__version__}, torch {torch.__version__}, CUDA {torch.version.cuda}, "
            f"{platform.platform()}, {joblib.cpu_count()} cores."
        ]
        workers = gpus_for_workers(self.device)
        lines += [
            f"GPU {gpu} passed its check, and admits {workers.count(gpu)} of disbench's workers: "
            f"{describe_gpu(gpu)}."
            for gpu in dict.fromkeys(workers)
        ]
        if not workers:
            lines.append("This is a rehearsal, in which the CPU stands in for the GPU.")
        return Part("Hardware", "\n".join(lines))

    def _run(
        self,
        study: Path,
        name: str,
        device: str,
        trial: Trial | None = None,
        jobs: int | None = None,
    ) -> Results:
        file = replace(find_sweep(study), trial=trial)
        return run(file, self.folder / name, jobs, device=device, report=False, quiet=True)

    def _agreement(self) -> tuple[str, bool]:
        cpu, gpu = self._run(AGREEMENT, "cpu", "cpu"), self._run(AGREEMENT, "gpu", self.device)
        table = gpu.runs.groupby(CELL).agg({"engine": "min", "error": "max"})
        table["difference"] = loss_differences(gpu, cpu)
        has_declined = table["engine"] != cpu.runs.groupby(CELL)["engine"].min()
        faulty = table[~(table["difference"] <= TOLERANCE) | has_declined | (table["error"] != "")]
        text = (
            f"{len(table) - len(faulty)} of {len(table)} pairs of a method and a data set train "
            f"as on the CPU. The largest relative difference in a step's losses is "
            f"{table['difference'].max():.1e}, and {TOLERANCE} is allowed."
        )
        return text if faulty.empty else f"{text}\n\n{_markdown(faulty)}", faulty.empty

    def _speed(self) -> tuple[str, bool]:
        core = self._run(TIMING, "core", "cpu", Trial(seeds=1), jobs=1).runs
        single = self._run(TIMING, "single", self.device, Trial(seeds=1), jobs=1).runs
        only_stacks = Trial(only=tuple(single["method"][single["engine"] == "recorded"].unique()))
        stacked = self._run(TIMING, "stacked", self.device, only_stacks, jobs=1).runs
        timed = {"one core": core, "GPU, one seed": single, "GPU, all seeds": stacked}
        table = pd.DataFrame({name: _steps_a_second(runs) for name, runs in timed.items()})
        errors = [error for runs in timed.values() for error in runs["error"].unique() if error]
        text = (
            "Model-steps a second, on one worker. Seeds are stacked where that is faster. The runs "
            "last a few seconds, and that includes recording them, so longer ones do better."
        )
        return "\n\n".join([text, _markdown(table.round(1)), *errors]), not errors

    def _repeating(self) -> tuple[str, bool]:
        """Train half of the steps, and then go on from the checkpoints."""
        first = self._run(AGREEMENT, "gpu", self.device)
        half = Trial(settings=(f"train.steps={first.runs['step'].max() // 2}",))
        self._run(AGREEMENT, "again", self.device, half)
        differences = loss_differences(self._run(AGREEMENT, "again", self.device), first)
        unlike = differences[differences != 0].to_frame("difference")
        text = (
            f"{len(differences) - len(unlike)} of {len(differences)} give the very same losses "
            "when they are trained again, from a checkpoint wherever their schedule allows."
        )
        return text if unlike.empty else f"{text}\n\n{_markdown(unlike)}", unlike.empty


def loss_differences(found: Results, expected: Results) -> pd.Series:
    """By data set and method, the largest at any step, relative to the size of the losses."""
    ours, theirs = (
        results.curves.set_index([*CELL, "seed", "step"]).filter(like=LOSS).fillna(0)
        for results in (found, expected)
    )
    gaps = (ours.reindex_like(theirs) - theirs).abs().sum(axis=1, skipna=False)
    return (gaps / theirs.abs().sum(axis=1)).fillna(np.inf).groupby(CELL).max()


def _steps_a_second(runs: pd.DataFrame) -> pd.Series:
    totals = runs.groupby(CELL)[["step", "seconds"]].sum()
    return totals["step"] / totals["seconds"]


def _markdown(table: pd.DataFrame) -> str:
    return table.reset_index().astype(object).fillna("").to_markdown(index=False)
