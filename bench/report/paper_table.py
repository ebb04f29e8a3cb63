"""The table that papers print: methods as rows, and data sets by scores as columns."""

from dataclasses import dataclass
from statistics import fmean

from ..core.supervision import SUPERVISIONS
from ..store.records import Manifest
from .boards import Board, Cell, bold_notes, counted, marked_name, marks
from .names import method_names, score_names
from .numbers import MISSING

ARROWS = {True: "↓", False: "↑", None: ""}


@dataclass(frozen=True)
class Column:
    board: Board
    score: str
    cells: dict[str, Cell]  # by method

    @property
    def arrow(self) -> str:
        """It points the better way, if there is one."""
        return ARROWS[self.board.manifest.scores[self.score].lower_is_better]

    def cell(self, method: str) -> Cell:
        return self.cells.get(method, Cell(MISSING))


class PaperTable:
    def __init__(self, manifest: Manifest, boards: list[Board]) -> None:
        self.manifest, self.boards = manifest, boards
        unmarked = method_names(manifest)
        self.method_names, self.score_names = unmarked.copy(), score_names(manifest)
        self.plain_names = {label: str(name) for label, name in unmarked.items()}
        for row in (row for board in boards for row in board.rows if marks(row)):
            self.method_names[row["method"]] = marked_name(unmarked[row["method"]], row)
        self.columns = [
            Column(board, score, {row["method"]: board.cell(row, score) for row in board.rows})
            for board in boards
            for score in board.scores
        ]
        ranks: dict[str, list[int]] = {}
        for board in boards:
            for row in board.rows:
                ranks.setdefault(row["method"], []).append(row["rank"])
        group = {m: SUPERVISIONS.index(kind) for m, kind in manifest.supervisions.items()}
        self.methods = sorted(ranks, key=lambda method: (group[method], fmean(ranks[method])))

    def caption(self, columns: list[Column]) -> str:
        """For the part of the table that has these columns."""
        boards = list(dict.fromkeys(column.board for column in columns))
        rows = [row for board in boards for row in board.rows]
        fewest, most = (extreme(row["n_runs"] for row in rows) for extreme in (min, max))
        seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
        sentences = [f"Mean ± standard deviation over {seeds}."]
        if any(column.score == self.manifest.rank_by for column in columns):
            sentences.append(f"Methods are ranked by {self.score_names[self.manifest.rank_by]}.")
            sentences += bold_notes(rows)
        for board in boards:
            sentences += board.selection_notes(self.plain_names) + board.mark_notes()
        if any(len(board.rows) < len(self.methods) for board in boards):
            sentences.append("A method has dashes on a data set that it was not run on.")
        return " ".join(dict.fromkeys(sentences))

    def settings(self) -> list[tuple[str, str, list[str]]]:
        """The method, the data set and the settings used, unless those are just the defaults."""
        found = [
            (row["method"], board.dataset, used)
            for board in self.boards
            for row in board.rows
            if (used := board.settings_used(row))
        ]
        return sorted(found, key=lambda row: self.methods.index(row[0]))
