"""Losses and scores against steps, and the runs that have not finished."""

from typing import Any

import pandas as pd

from ..core.spans import span_ends
from ..store.records import Manifest, Point, Progress, Run, Underway
from ..store.store import Store

LOSS = "loss_"  # before a term's name, since `reconstruction` is a score too
PLACE = ["dataset", "method", "params", "seed", "step"]
MOST_RUNS = 1000  # in a larger sweep, only the runs that are scored along the way are listed


def underway(store: Store) -> dict[str, Progress]:
    stacks = store.documents("underway", Underway)
    return {key: progress for stack in stacks for key, progress in stack.runs.items()}


def curves_table(manifest: Manifest, store: Store) -> pd.DataFrame:
    """A row for the end of each span of steps, and for each step that has scores."""
    is_small = sum(len(setting.seeds) for setting in manifest.settings) <= MOST_RUNS
    stepping, training = {m.label for m in manifest.methods if m.takes_steps}, underway(store)
    rows: list[dict[str, Any]] = []
    for setting in manifest.settings:
        every = setting.train.get("score_every")
        if setting.method not in stepping or not (is_small or every):
            continue
        place = {"dataset": setting.dataset, "method": setting.method, "params": setting.params}
        score_keys = manifest.dataset(setting.dataset).score_keys.values()
        for seed in setting.seeds:
            key = setting.run_key(seed)
            progress, run = training.get(key), store.intact_run(key)
            # A command that was killed may have left the progress of a run that has since ended.
            if run and (progress is None or progress.step <= run.step):
                progress = _whole(run, store.arrays(key, "curve/"), score_keys, every)
            found = rows_of(progress, setting.train["steps"]) if progress else {}
            rows += [place | {"seed": seed, "step": step} | own for step, own in found.items()]
    table = pd.DataFrame(rows)
    losses = [name for name in table.columns if name not in (*PLACE, *manifest.scores)]
    losses = [name for name in losses if name.startswith(LOSS)]
    return table.reindex(columns=[*PLACE, *losses, *manifest.scores])


def rows_of(progress: Progress, steps: int, whole_spans: bool = False) -> dict[int, dict[str, Any]]:
    """By step. A loss is the mean over the span that holds the step."""
    ends = span_ends(steps)
    reached = [end for end in ends if end <= progress.step]
    scores = {point.step: point.scores for point in progress.along}
    rows = {}
    for step in sorted({*reached, *scores, *([] if whole_spans else [progress.step])} - {0}):
        span = (step - 1) * len(ends) // steps
        curves = progress.curves.items()
        losses = {LOSS + term: curve[span] for term, curve in curves if span < len(curve)}
        rows[step] = losses | scores.get(step, {})
    return rows


def _whole(run: Run, curves: dict[str, Any], score_keys: Any, every: int | None) -> Progress:
    along = [point for point in run.along if every and point.step % every == 0]
    scores = {name: v for key in score_keys for name, v in run.scores.get(key, {}).items()}
    return Progress.model_construct(
        step=run.step,
        curves={name.removeprefix("curve/"): _short(curve) for name, curve in curves.items()},
        along=[*along, Point(step=run.step, model_seed=run.kept_seed, scores=scores)],
    )


def _short(curve: Any) -> list[float]:
    """float32's own digits, without those that widening it would add."""
    return curve.astype(str).astype(float).tolist()


def unfinished_table(manifest: Manifest, store: Store, runs: pd.DataFrame) -> pd.DataFrame:
    """The planned runs that `runs` lacks, with the step that each has reached."""
    done, training, rows = set(runs["run"]), underway(store), []
    for setting in manifest.settings:
        for seed in setting.seeds:
            if (key := setting.run_key(seed)) not in done:
                step = training[key].step if key in training else 0
                place = (setting.dataset, setting.method, setting.params, seed)
                rows.append((*place, step, setting.train["steps"]))
    return pd.DataFrame(rows, columns=[*PLACE, "steps"])
