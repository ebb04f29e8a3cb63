"""From the table of runs to the settings, the leaderboard and the pairwise tests."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import pandas as pd

from ..core.supervision import SUPERVISIONS
from ..store.records import Manifest, Scores
from ..store.store import Store
from . import statistics
from .contenders import Contender, contender
from .curves import PLACE, unfinished_table
from .factors import factors_table
from .overall import overall_table
from .runs import runs_table, stored_yardsticks
from .summaries import sign, summary, with_failures_counted

PAIR_COLUMNS = [
    "dataset",
    "method",
    "other",
    "difference",
    "chance_of_beating",
    "p_value",
    "verdict",
]
NOT_SEPARATED = "not separated"


@dataclass(frozen=True)
class Tables:
    runs: pd.DataFrame
    settings: pd.DataFrame
    leaderboard: pd.DataFrame
    pairs: pd.DataFrame
    overall: pd.DataFrame
    factors: pd.DataFrame
    chosen: pd.DataFrame  # the runs behind the leaderboard, with failures at the worst score
    unfinished: pd.DataFrame


def build_tables(
    manifest: Manifest,
    runs: pd.DataFrame,
    yardsticks: dict[str, Scores],
    unfinished: pd.DataFrame | None = None,
) -> Tables:
    unfinished = pd.DataFrame(columns=[*PLACE, "steps"]) if unfinished is None else unfinished
    awaited = Counter(zip(unfinished["dataset"], unfinished["method"], strict=True))
    planned = Counter((s.dataset, s.method) for s in manifest.settings)
    supervisions = manifest.supervisions
    settings, board, pairs, contenders = [], [], [], {}
    for dataset, found in runs.groupby("dataset", sort=False):
        counted = with_failures_counted(manifest, found)
        for names, group in counted.groupby(["method", "params", "search"], sort=False):
            described = dict(zip(("method", "params", "search"), names, strict=True))
            settings.append({"dataset": dataset, **described, **summary(manifest, group)})
        methods = dict(list(counted.groupby("method", sort=False)))
        chosen = [c for m, group in methods.items() if (c := contender(manifest, m, group))]
        if not chosen:
            continue
        contenders[dataset] = chosen
        for supervision in SUPERVISIONS:
            alike = [one for one in chosen if supervisions[one.method] == supervision]
            if not alike:
                continue
            seeds = [one.seeds(manifest) for one in alike]
            ranking = statistics.rank(seeds)
            pairs += [{"dataset": dataset, **p} for p in _pairs(manifest, alike, seeds, ranking)]
            for number in ranking.order:
                one = alike[number]
                row = {
                    "dataset": dataset,
                    "method": one.method,
                    "rank": ranking.ranks[number],
                    "behind_leader": ranking.behind_leader[number],
                    "supervision": supervision,
                    **_described(manifest, one, methods[one.method], planned[dataset, one.method]),
                    "n_unfinished": awaited[dataset, one.method],
                }
                board.append(row | yardsticks.get(dataset, {}))
    leading = ["dataset", "method", "rank", "behind_leader", "supervision"]
    leaderboard = pd.DataFrame(board, columns=None if board else leading)
    behind = [one.runs for group in contenders.values() for one in group]
    chosen_runs = pd.concat(behind) if behind else runs.iloc[:0]
    return Tables(
        runs=runs.assign(chosen=runs.index.isin(chosen_runs.index)),
        settings=pd.DataFrame(settings, columns=None if settings else ["dataset", "method"]),
        leaderboard=leaderboard,
        pairs=pd.DataFrame(pairs, columns=PAIR_COLUMNS),
        overall=overall_table(manifest, contenders, leaderboard),
        factors=factors_table(manifest, chosen_runs),
        chosen=chosen_runs,
        unfinished=unfinished,
    )


def _described(
    manifest: Manifest, one: Contender, all_runs: pd.DataFrame, settings: int
) -> dict[str, Any]:
    """The columns of a method's row that do not depend on its rivals."""
    used = one.runs["params"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return {
        "params": used.index[0],
        "settings_used": _as_json(used),
        "n_settings": settings,
        "selection": one.rule,
        **summary(manifest, one.runs),
        "n_failed_in_search": int((all_runs["status"] == "failed").sum()),
        "shipped": bool(one.runs["shipped"].any()),
        "external": manifest.method(one.method).external is not None,
    }


def _as_json(used: pd.Series) -> str:
    return json.dumps([{"params": json.loads(params), "seeds": n} for params, n in used.items()])


def _pairs(
    manifest: Manifest,
    contenders: list[Contender],
    seeds: list[statistics.Seeds],
    ranking: statistics.Ranking,
) -> list[dict[str, Any]]:
    pairs = []
    for a, b in permutations([n for n in ranking.order if len(seeds[n].scores)], 2):
        lead, p_value = seeds[a].mean - seeds[b].mean, ranking.p_values[a, b]
        direction = "better" if lead > 0 else "worse"
        pairs.append(
            {
                "method": contenders[a].method,
                "other": contenders[b].method,
                "difference": lead * sign(manifest, manifest.rank_by),
                "chance_of_beating": statistics.chance_of_beating(seeds[a].scores, seeds[b].scores),
                "p_value": p_value,
                "verdict": direction if p_value < statistics.ALPHA else NOT_SEPARATED,
            }
        )
    return pairs


def stored_tables(manifest: Manifest, store: Store) -> Tables:
    runs = runs_table(manifest, store)
    unfinished = unfinished_table(manifest, store, runs)
    return build_tables(manifest, runs, stored_yardsticks(manifest, store), unfinished)
