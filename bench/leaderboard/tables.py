"""From the table of runs to settings, the leaderboard, pairwise tests and the overall ranking."""

from collections import Counter
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from ..store.records import OTHER_SEEDS, Manifest, Scores
from . import statistics
from .selection import by_label_free_score, by_other_seeds

OPTIMISTIC = "own seed (optimistic)"
ONLY_SETTING = "only setting"
PAIR_COLUMNS = [
    "dataset",
    "method",
    "other",
    "difference",
    "chance_of_beating",
    "p_value",
    "verdict",
]
OVERALL_COLUMNS = ["method", "rank", "percentile", "percentile_low", "percentile_high", "mean_rank"]


@dataclass(frozen=True)
class Tables:
    runs: pd.DataFrame
    settings: pd.DataFrame
    leaderboard: pd.DataFrame
    pairs: pd.DataFrame
    overall: pd.DataFrame
    chosen: pd.DataFrame  # the runs behind the leaderboard, with failures at the worst score


@dataclass(frozen=True)
class _Contender:
    method: str
    runs: pd.DataFrame  # one for each seed
    rule: str
    inflation: float = 1.0


def build_tables(manifest: Manifest, runs: pd.DataFrame, yardsticks: dict[str, Scores]) -> Tables:
    planned = Counter((s.dataset, s.method) for s in manifest.settings)
    settings, board, pairs, contenders = [], [], [], {}
    for dataset, found in runs.groupby("dataset", sort=False):
        counted = _with_failures_counted(manifest, found)
        summary = _Summary(manifest, counted)
        settings += [
            {"dataset": dataset, "method": method, "params": params, **summary.of(group)}
            for (method, params), group in counted.groupby(["method", "params"], sort=False)
        ]
        methods = dict(list(counted.groupby("method", sort=False)))
        contenders[dataset] = chosen = [_choose(manifest, m, group) for m, group in methods.items()]
        ranks, tests = _compare(manifest, chosen)
        pairs += [{"dataset": dataset, **test} for test in tests]
        summary = _Summary(manifest, pd.concat([contender.runs for contender in chosen]))
        rows = [
            {
                "dataset": dataset,
                "method": c.method,
                "rank": rank,
                "params": c.runs["params"].value_counts(sort=False).idxmax(),
                "n_settings": planned[dataset, c.method],
                "selection": c.rule,
                **summary.of(c.runs, c.inflation),
                "n_failed_in_search": int((methods[c.method]["status"] == "failed").sum()),
                **yardsticks.get(dataset, {}),
            }
            for c, rank in zip(chosen, ranks, strict=True)
        ]
        sign = _sign(manifest, manifest.rank_by)
        board += sorted(
            rows, key=lambda r: (r["rank"], np.nan_to_num(-sign * r[manifest.rank_by], nan=np.inf))
        )
    leaderboard = pd.DataFrame(board, columns=None if board else ["dataset", "method", "rank"])
    behind = [c.runs for group in contenders.values() for c in group]
    return Tables(
        runs=runs,
        settings=pd.DataFrame(settings, columns=None if settings else ["dataset", "method"]),
        leaderboard=leaderboard,
        pairs=pd.DataFrame(pairs, columns=PAIR_COLUMNS),
        overall=_overall(manifest, contenders, leaderboard),
        chosen=pd.concat(behind) if behind else runs,
    )


def _sign(manifest: Manifest, score: str) -> int:
    return -1 if manifest.scores[score].lower_is_better else 1


def _with_failures_counted(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """A failed run gets the metric's worst value, or the worst seen if the metric has no bound."""
    counted, failed = runs.copy(), runs["status"] == "failed"
    for name, metric in manifest.scores.items():
        bound, seen = (
            (metric.high, runs[name].max())
            if metric.lower_is_better
            else (metric.low, runs[name].min())
        )
        counted.loc[failed, name] = seen if bound is None else bound
    return counted


class _Summary:
    """Counts, means and intervals of some of one data set's runs, in the light of all of them."""

    def __init__(self, manifest: Manifest, runs: pd.DataFrame) -> None:
        self.scores = manifest.scores
        self.controls = {info.label for info in manifest.methods if info.control}
        field = runs[~runs["method"].isin(self.controls) & (runs["status"] == "ok")]
        self.ranges = {
            name: field[name].agg(["min", "max"]).dropna().to_numpy() for name in self.scores
        }

    def of(self, runs: pd.DataFrame, inflation: float = 1.0) -> dict[str, Any]:
        ok = runs["status"].to_numpy() == "ok"
        row: dict[str, Any] = {"n_runs": len(ok), "n_failed": int((~ok).sum())}
        is_control = runs["method"].iloc[0] in self.controls
        for name, metric in self.scores.items():
            values = runs[name].to_numpy()
            values = values[~np.isnan(values) & ok.any()]
            field = values if is_control else self.ranges[name]
            low, high = np.clip(
                statistics.interval(values, field, inflation),
                -np.inf if metric.low is None else metric.low,
                np.inf if metric.high is None else metric.high,
            )
            mean = values.mean() if len(values) else np.nan
            row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
        return row | {
            "seconds": runs["seconds"].mean(),
            "parameters": int(runs["parameters"].max()),
        }


def _choose(manifest: Manifest, method: str, runs: pd.DataFrame) -> _Contender:
    setting, settings = pd.factorize(runs["params"])
    if len(settings) == 1:
        return _Contender(method, runs, ONLY_SETTING)
    seed, seeds = pd.factorize(runs["seed"])
    rows = np.full((len(settings), len(seeds)), -1)
    rows[setting, seed] = np.arange(len(runs))
    rule, finished = manifest.select, rows >= 0
    by = (
        manifest.rank_by
        if rule == OTHER_SEEDS
        else next(m for m in manifest.metrics if m.name == rule).scores[0]
    )
    scores = np.where(finished, _sign(manifest, by) * runs[by].to_numpy()[rows], np.nan)
    if rule == OTHER_SEEDS and not np.isnan(scores[finished]).any():
        choice = by_other_seeds(scores), np.arange(len(seeds))
        inflation = statistics.selection_inflation(scores, scores[choice])
        return _Contender(
            method, runs.iloc[rows[choice]], rule if len(seeds) > 1 else OPTIMISTIC, inflation
        )
    choice = by_label_free_score(scores, finished), np.arange(len(seeds))
    return _Contender(method, runs.iloc[rows[choice]], rule)


def _merit(manifest: Manifest, contender: _Contender) -> pd.Series:
    """The ranking score by seed, higher being better. Empty if no run finished."""
    runs = contender.runs
    scores = runs.set_index("seed")[manifest.rank_by].dropna() * _sign(manifest, manifest.rank_by)
    return scores if (runs["status"] == "ok").any() else scores.iloc[:0]


def _rank(merits: list[np.ndarray], inflations: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Ranks and corrected p-values. A method with no scores comes last."""
    scored = [n for n, merit in enumerate(merits) if len(merit)]
    tested = statistics.pairwise([merits[n] for n in scored], [inflations[n] for n in scored])
    ranks, p_values = np.full(len(merits), len(scored) + 1), np.full((len(merits),) * 2, np.nan)
    ranks[scored] = statistics.ranks(np.array([merits[n].mean() for n in scored]), tested)
    p_values[np.ix_(scored, scored)] = tested
    return ranks, p_values


def _compare(
    manifest: Manifest, contenders: list[_Contender]
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    merits = [_merit(manifest, contender).to_numpy() for contender in contenders]
    ranks, p_values = _rank(merits, [contender.inflation for contender in contenders])
    tests = []
    for a, b in permutations([n for n, merit in enumerate(merits) if len(merit)], 2):
        lead = merits[a].mean() - merits[b].mean()
        separated = p_values[a, b] < statistics.ALPHA
        tests.append(
            {
                "method": contenders[a].method,
                "other": contenders[b].method,
                "difference": lead * _sign(manifest, manifest.rank_by),
                "chance_of_beating": statistics.chance_of_beating(merits[a], merits[b]),
                "p_value": p_values[a, b],
                "verdict": ("better" if lead > 0 else "worse") if separated else "tie",
            }
        )
    return ranks, tests


def _overall(
    manifest: Manifest, contenders: dict[str, list[_Contender]], leaderboard: pd.DataFrame
) -> pd.DataFrame:
    """Each run's percentile within its data set, averaged over data sets for each seed."""
    columns = {}
    for dataset, group in contenders.items():
        merit = {}
        for contender in group:
            runs = contender.runs.set_index("seed")
            signed = runs[manifest.rank_by] * _sign(manifest, manifest.rank_by)
            merit[contender.method] = signed.where(runs["status"] == "ok", -np.inf)
        pooled = pd.concat(merit).dropna()
        columns[dataset] = pd.Series(statistics.percentiles(pooled.to_numpy()), pooled.index)
    # Mid-sweep, only seeds that have finished on every data set can be compared.
    percentiles = pd.DataFrame(columns).dropna().mean(axis=1)
    if percentiles.empty:
        return pd.DataFrame(columns=OVERALL_COLUMNS)
    by_method = {m: group.to_numpy() for m, group in percentiles.groupby(level=0, sort=False)}
    inflations = [
        max(c.inflation for group in contenders.values() for c in group if c.method == method)
        for method in by_method
    ]
    ranks, _ = _rank(list(by_method.values()), inflations)
    mean_ranks = leaderboard.groupby("method")["rank"].mean()
    rows = [
        (
            m,
            rank,
            v.mean(),
            *np.clip(statistics.interval(v, percentiles.to_numpy(), i), 0, 1),
            mean_ranks[m],
        )
        for (m, v), rank, i in zip(by_method.items(), ranks, inflations, strict=True)
    ]
    table = pd.DataFrame(rows, columns=OVERALL_COLUMNS)
    return table.sort_values(["rank", "percentile"], ascending=[True, False], ignore_index=True)
