"""A user's folder of pictures, and finding their factors in a table or in their names."""

import logging
import unicodedata
from pathlib import Path, PurePosixPath

import pandas as pd
import parse

from disbench import InputError, typed
from disbench.datasets._picture_files import picture_suffixes

log = logging.getLogger("disbench")


def listed(folder: Path) -> list[Path]:
    """The files at any depth, apart from hidden ones and editors' lock files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(
            part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts
        )
    )


def match_rows(
    table: pd.DataFrame, pictures: list[Path], folder: Path
) -> tuple[pd.DataFrame, list[Path]]:
    """The table without its column of file names, and each row's file, in the files' order."""
    known: dict[str, list[Path]] = {}
    for path in pictures:
        inside = path.relative_to(folder).as_posix()
        for spelling in {inside, inside.removesuffix(path.suffix), path.name, path.stem}:
            namesakes = known.setdefault(_folded(spelling), [])
            if not namesakes or namesakes[-1] != path:
                namesakes.append(path)

    def find(name: object) -> Path | None:
        parts = PurePosixPath(str(name).strip().replace("\\", "/")).parts
        tails = (known.get(_folded("/".join(parts[start:])), []) for start in range(len(parts)))
        return next((files[0] for files in tails if len(files) == 1), None)

    # An index may hold the names. Row numbers that merely resemble them come last.
    columns = dict(table.items()) | (
        {} if isinstance(table.index, pd.RangeIndex) else {None: table.index}
    )
    found = {name: [find(cell) for cell in column] for name, column in columns.items()}
    name = max(
        found, key=lambda n: (len(set(found[n]) - {None}), columns[n].dtype.kind not in "iuf")
    )
    if len(set(found[name]) - {None}) < len(table) / 2:
        raise InputError(f"no column of the table names the pictures in {folder}")
    files: dict[Path, int] = {}
    for row, (cell, file) in enumerate(zip(columns[name], found[name], strict=True)):
        if file is None or file in files:
            problem = "is listed twice" if file else f"does not name one picture in {folder}"
            raise InputError(f"{cell!r}, in row {row + 1} of the table, {problem}")
        files[file] = row
    if spare := len(pictures) - len(files):
        log.warning("%d pictures in %s are not in the table and are left out", spare, folder)
    table = table if name is None else table.drop(columns=name)
    return table.iloc[[files[file] for file in sorted(files)]], sorted(files)


def match_names(
    pattern: str, pictures: list[Path], folder: Path
) -> tuple[pd.DataFrame, list[Path]]:
    """The factors in the pictures' folder and file names, and the pictures that have them."""
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./")
    parser, depth, rows = parse.compile(pattern), pattern.count("/") + 1, {}
    for path in pictures:
        # The whole path counts, since a pattern may start with the folder's own name.
        name = unicodedata.normalize("NFC", "/".join(path.parts[-depth:]))
        stem = name.removesuffix(path.suffix) if path.suffix.lower() in picture_suffixes() else name
        if found := parser.parse(stem) or parser.parse(name):
            rows[path] = found.named
    example = next((p for p in pictures if p not in rows), folder).relative_to(folder).as_posix()
    if not rows:
        raise InputError(f"no picture in {folder} matches {pattern!r}; one is named {example!r}")
    if unmatched := len(pictures) - len(rows):
        message = "%d of the %d pictures in %s do not match the pattern and are left out, as %r is"
        log.warning(message, unmatched, len(pictures), folder, example)
    table = pd.DataFrame(list(rows.values()))
    return table.apply(_numbers_or_labels), list(rows)


def _numbers_or_labels(column: pd.Series) -> pd.Series:
    """Names such as 1.1 and 1.10 are two labels, which reading them as numbers would merge."""
    values = typed(column, str(column.name))
    is_dotted = column.map(str).str.fullmatch(r"\d+\.\d+")
    merges_names = values[is_dotted].nunique() < column[is_dotted].nunique()
    return column if merges_names else values


def _folded(name: str) -> str:
    """Spreadsheets drop leading zeros, and systems differ in case and in how they store accents."""
    return unicodedata.normalize("NFC", name).casefold().lstrip("0") or "0"
