"""The leaderboard as people read it. The terminal, the exports and the page all show these."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import dropwhile, groupby
from typing import Any

import pandas as pd

from ..leaderboard.contenders import BEST_MEAN, ONLY_SETTING, OWN_SEED, SEARCH_SEEDS
from ..leaderboard.statistics import FEWEST_SEEDS
from ..store.records import OTHER_SEEDS, Manifest
from .names import Name
from .numbers import MISSING, Format
from .settings import KeysByMethod, departures, distinguishing_keys, setting_text

Row = dict[str, Any]
TEST = "Welch's test at the 5% level, corrected for multiple comparisons"
AMONG = {"none": "Without supervision", "pairs": "With pairs", "labels": "With labels"}
RULES = {
    OTHER_SEEDS: "each seed is scored under the setting that did best on the other seeds.",
    SEARCH_SEEDS: "the setting was chosen on separate seeds.",
    BEST_MEAN: "the setting with the best mean on these same seeds is shown, which is optimistic.",
    OWN_SEED: "the setting was chosen on the one seed that is shown, which is optimistic.",
}


@dataclass(frozen=True)
class Cell:
    text: str
    value: float = math.nan  # to sort by, if it is a number
    bold: bool = False
    detail: str = ""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    footer: list[list[Cell]] = field(default_factory=list)


class Board:
    """One data set's rows of the leaderboard."""

    def __init__(
        self, manifest: Manifest, dataset: str, table: pd.DataFrame, keys: KeysByMethod
    ) -> None:
        self.manifest, self.dataset, self.keys = manifest, dataset, keys
        self.departures = departures(manifest, dataset)
        self.rows: list[Row] = table.to_dict("records")
        self.rank_by = manifest.rank_by
        self.scores = list(dict.fromkeys([self.rank_by, *manifest.scores]))
        self.formats = {s: Format.of(table, s, ranks=s == self.rank_by) for s in self.scores}

    def verdict(self, names: dict[str, str] | None = None) -> str:
        """`names` are what to call the methods, instead of their labels."""
        if all(row["behind_leader"] for row in self.rows):
            return f"No method has a score for {self.rank_by}, so none is ranked."
        return verdict(self.rows, names or {})

    def lead(self) -> str:
        """The numbers behind the verdict."""
        return " ".join(filter(None, map(self._lead, by_supervision(self.rows).values())))

    def _lead(self, rows: list[Row]) -> str:
        scored = [row for row in rows[:2] if not math.isnan(row[self.rank_by])]
        if not scored:
            return ""
        first, *second = (self.formats[self.rank_by].with_spread(r, self.rank_by) for r in scored)
        runner_up = (
            f", against {second[0]} for {scored[1]['method']} in second place" if second else ""
        )
        seeds = counted(scored[0]["n_runs"], "seed")
        text = f"{scored[0]['method']} scores {first} on {self.rank_by} over {seeds}{runner_up}."
        below_a_loser = dropwhile(lambda row: not row["behind_leader"], rows)
        if erratic := [row["method"] for row in below_a_loser if not row["behind_leader"]]:
            text += f" The seeds of {listed(erratic)} score less, but too unevenly to be sure."
        return text

    def cell(self, row: Row, score: str) -> Cell:
        form, detail = self.formats[score], ""
        if not math.isnan(row[score]):
            interval, worst = form.interval(row, score), form(row[f"{score}_worst"])
            detail = f"95% t interval {interval}; worst seed {worst}"
        return Cell(
            form.marked(row, score),
            row[score],
            bold=score == self.rank_by and not row["behind_leader"],
            detail=detail,
        )

    def settings_used(self, row: Row) -> list[str]:
        """With what was chosen and what departs from the defaults, if there is either."""
        keys = list(dict.fromkeys(self.keys[row["method"]] + self.departures[row["method"]]))
        if not keys:
            return []
        used = json.loads(row["settings_used"])
        texts = [setting_text(one["params"], keys) for one in used]
        if len(used) == 1:
            return texts
        counts = [counted(one["seeds"], "seed") for one in used]
        return [f"{text} ({count})" for text, count in zip(texts, counts, strict=True)]

    def table(self) -> Table:
        first, *others = self.scores
        header = ["rank", "method", first, "worst seed", "seeds", "standing", *others, "seconds"]
        rows = [
            [
                Cell(MISSING) if math.isnan(row[first]) else number(row["rank"]),
                Cell(row["method"] + marks(row), bold=not row["behind_leader"]),
                self.cell(row, first),
                Cell(self.formats[first](row[f"{first}_worst"]), row[f"{first}_worst"]),
                seeds_cell(row),
                Cell(standing(row, first)),
                *(self.cell(row, score) for score in others),
                seconds_cell(row),
            ]
            for row in self.rows
        ]
        if any(row["n_settings"] > 1 for row in self.rows):
            header.append("settings tried")
            for cells, row in zip(rows, self.rows, strict=True):
                cells.append(tried_cell(row))
        used = ["; ".join(self.settings_used(row)) for row in self.rows]
        if any(used):
            header.append("settings used")
            for cells, text in zip(rows, used, strict=True):
                cells.append(Cell(text))
        table = Table(header, rows, self.notes(), self._yardsticks(len(header)))
        return with_supervision(table, self.rows)

    def notes(self) -> list[str]:
        direction = "lower" if self.manifest.scores[self.rank_by].lower_is_better else "higher"
        return [
            "Scores are the mean ± standard deviation over seeds.",
            f"Methods are ranked by {self.rank_by}, where {direction} is better.",
            *bold_notes(self.rows),
            *self.selection_notes(),
            *self.mark_notes(),
        ]

    def selection_notes(self, names: dict[str, str] | None = None) -> list[str]:
        """How settings were chosen, and for which methods. `names` are as for the verdict."""
        methods: dict[str, list[str]] = {}
        for row in sorted(self.rows, key=lambda row: row["method"]):
            if row["selection"] != ONLY_SETTING:
                name = (names or {}).get(row["method"]) or row["method"]
                methods.setdefault(row["selection"], []).append(name)
        notes = []
        for rule, own in methods.items():
            whom = (
                f"For {listed(own)}" if len(methods) > 1 else "Where a method had several settings"
            )
            by_metric = f"the setting was chosen by {rule}, which needs no factors."
            notes.append(f"{whom}, {RULES.get(rule, by_metric)}")
        return notes

    def mark_notes(self) -> list[str]:
        """What each mark and dash means."""
        notes = notes_on_marks(self.manifest, self.rows)
        if any(row["n_unfinished"] for row in self.rows):
            notes.append("The sweep is unfinished, so scores and ranks may still change.")
        if any(row[f"{score}_failed"] for row in self.rows for score in self.scores):
            notes.append(
                "† Some runs failed, in training or on this score. Each counts as the worst "
                "possible score, which is infinite for a score without a bound. In the test, "
                "failures do not add to the spread of the method that is behind."
            )
        inapplicable = self.manifest.dataset(self.dataset).inapplicable
        for metric in self.manifest.metrics:
            score = metric.scores[0]
            lacking = [
                r["method"] for r in self.rows if math.isnan(r[score]) and not r[f"{score}_failed"]
            ]
            if reason := inapplicable.get(metric.name):
                notes.append(f"{metric.name} does not apply to {self.dataset}: {reason}.")
            elif lacking:
                needs = {"decoder": "a decoder", "seeds": "two finished seeds"}
                need = needs.get(metric.needs, "more latents")
                notes.append(f"{metric.name} needs {need}, so it is missing for {listed(lacking)}.")
        return notes

    def _yardsticks(self, width: int) -> list[list[Cell]]:
        footer = []
        for level in ("ceiling", "chance"):
            values = {
                score: self.rows[0].get(f"{score}_{level}", math.nan) for score in self.scores
            }
            if not all(map(math.isnan, values.values())):
                first, *others = (Cell(self.formats[s](value)) for s, value in values.items())
                cells = [Cell(""), Cell(f"({level})"), first, *[Cell("")] * 3, *others]
                footer.append(cells + [Cell("")] * (width - len(cells)))
        return footer


def boards(manifest: Manifest, leaderboard: pd.DataFrame) -> list[Board]:
    keys = distinguishing_keys(manifest)
    tables = leaderboard.groupby("dataset", sort=False)
    return [Board(manifest, dataset, table, keys[dataset]) for dataset, table in tables]


def overall_board(manifest: Manifest, overall: pd.DataFrame, leaderboard: pd.DataFrame) -> Table:
    form = Format.of(overall, "percentile", ranks=True)
    marked = leaderboard.groupby("method")[["shipped", "external", "n_stopped"]].any()
    records = overall.join(marked, on="method").to_dict("records")
    rows = [
        [
            number(row["rank"]),
            Cell(row["method"] + marks(row), bold=not row["behind_leader"]),
            Cell(form.marked(row, "percentile"), row["percentile"], not row["behind_leader"]),
            Cell(standing(row, "percentile")),
            Cell(f"{row['mean_rank']:.1f}", row["mean_rank"]),
        ]
        for row in records
    ]
    meaning = (
        "A run's percentile is the share of its data set's runs that it beats. Each seed's are "
        "averaged over the data sets, and the table gives their mean ± standard deviation. A "
        "percentile ignores how large a lead or a loss is, so this order can differ from that of "
        "the means."
    )
    header = ["rank", "method", "percentile", "standing", "mean rank"]
    failures = (
        ["† Some runs failed, and beat no others."] if overall["percentile_failed"].any() else []
    )
    notes = [meaning, *bold_notes(records), *notes_on_marks(manifest, records), *failures]
    return with_supervision(Table(header, rows, notes), records)


def by_supervision(rows: list[Row]) -> dict[str, list[Row]]:
    return {kind: list(own) for kind, own in groupby(rows, lambda row: row["supervision"])}


def with_supervision(table: Table, rows: list[Row]) -> Table:
    """A column after the method's, if any method has some."""
    if by_supervision(rows).keys() <= {"none"}:
        return table

    def inserted(cells: list[Any], cell: Any) -> list[Any]:
        return [*cells[:2], cell, *cells[2:]]

    return Table(
        inserted(table.header, "supervision"),
        [inserted(c, Cell(row["supervision"])) for c, row in zip(table.rows, rows, strict=True)],
        table.notes,
        [inserted(cells, Cell("")) for cells in table.footer],
    )


def verdict(rows: list[Row], names: dict[str, str]) -> str:
    """Who leads, from the `rank`, `behind_leader` and `supervision` columns alone."""
    groups = by_supervision(rows)
    if len(groups) == 1:
        return _verdict_among_alike(rows, names)
    sentences = [
        f"{AMONG[kind]}, {_verdict_among_alike(own, names)}" for kind, own in groups.items()
    ]
    return " ".join(sentences)


def _verdict_among_alike(rows: list[Row], names: dict[str, str]) -> str:
    if all(row["behind_leader"] for row in rows):
        return "no method has a score."
    first: list[str] = []
    close: list[str] = []
    for row in rows:
        if not row["behind_leader"]:
            (first if row["rank"] == 1 else close).append(names.get(row["method"]) or row["method"])
    if len(rows) == 1:
        return f"{first[0]} is the only method."
    leaders, is_one = listed(first), len(first) == 1
    if not close and is_one:
        return f"{leaders} is ahead of every other method."
    if not close:
        return f"{leaders} rank first, with equal means."
    lead = "ranks first, but is" if is_one else "rank first, with equal means, but are"
    has_test = min(rows[0]["n_runs"], max(row["n_runs"] for row in rows[1:])) >= FEWEST_SEEDS
    reason = "" if has_test else f", because the test needs {FEWEST_SEEDS} seeds"
    return f"{leaders} {lead} not separated from {listed(close)}{reason}."


def standing(row: Row, score: str) -> str:
    if math.isnan(row[score]):
        return "no score"
    if row["behind_leader"]:
        return "behind"
    return "leader" if row["rank"] == 1 else "not separated"


def bold_notes(rows: list[Row]) -> list[str]:
    notes = [f"Bold marks the leader and the methods that are not separated from it by {TEST}."]
    if len({row["supervision"] for row in rows}) > 1:
        notes.append("Methods are ranked only against those with the same supervision.")
    if min(row["n_runs"] for row in rows) < FEWEST_SEEDS:
        notes.append(f"The test needs at least {FEWEST_SEEDS} seeds.")
    return notes


def marks(row: Row) -> str:
    """What follows the name of a method that was not trained here, or not to its end."""
    found = {" *": row["shipped"], " (external)": row["external"], " ‡": row["n_stopped"]}
    return "".join(mark for mark, applies in found.items() if applies)


def notes_on_marks(manifest: Manifest, rows: list[Row]) -> list[str]:
    notes = []
    if manifest.benchmark and any(row["shipped"] for row in rows):
        notes.append(
            f"* These results shipped with version {manifest.benchmark.version} "
            f"of the benchmark {manifest.benchmark.name}, and were trained on another machine."
        )
    if any(row["external"] for row in rows):
        notes.append("An external model was trained elsewhere, on terms that are not known here.")
    if any(row["n_stopped"] for row in rows):
        notes.append("‡ Some runs reached the time limit, and are scored where they stopped.")
    return notes


def marked_name(name: Name, row: Row) -> Name:
    """For tables and figures that break names into lines, where a star must not stand alone."""
    return name.then(marks(row).replace(" *", "*"))


def seeds_cell(row: Row) -> Cell:
    counts = {
        "failed": row["n_failed"],
        "stopped": row["n_stopped"],
        "more unfinished": row.get("n_unfinished"),
    }
    remarks = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return Cell(f"{row['n_runs']} ({remarks})" if remarks else str(row["n_runs"]), row["n_runs"])


def unfinished_runs(unfinished: pd.DataFrame) -> Table:
    rows = []
    for (dataset, method), own in unfinished.groupby(["dataset", "method"], sort=False):
        started = own[own["step"] > 0]
        farthest = (
            f"{started['step'].max():,} of {started['steps'].max():,}" if len(started) else ""
        )
        counts = [number(len(started)), number(len(own) - len(started))]
        rows.append([Cell(method), Cell(dataset), *counts, Cell(farthest)])
    header = ["method", "data set", "under way", "waiting", "farthest step"]
    return Table(header, rows, ["Unfinished runs do not count in any score or rank."])


def seconds_cell(row: Row) -> Cell:
    where = {"cpu": "", "cuda": " on a GPU"}.get(row["device"], " partly on a GPU")
    return Cell(f"{row['seconds']:.1f}{where}", row["seconds"])


def tried_cell(row: Row) -> Cell:
    failures = row["n_failed_in_search"]
    failed = f" ({counted(failures, 'run')} failed)" if failures and row["n_settings"] > 1 else ""
    return Cell(f"{row['n_settings']}{failed}", row["n_settings"])


def number(value: int) -> Cell:
    return Cell(str(value), value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
