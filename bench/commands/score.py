import json
import logging
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from ..api.scoring import DEFAULT_METRICS, Kinds, score
from ..core.errors import InputError, unknown
from ..user_files.frames import as_frame
from ..user_files.reading import read_array, read_table


def main(options: Namespace) -> int:
    codes: Any = _read(options.codes, "codes")
    factors = None
    if options.factors or _holds_factors(options.codes):
        factors = _read(options.factors or options.codes, "factors")
    if names := _words(options.factor_columns):
        table = codes if factors is None else factors
        if missing := [name for name in names if name not in table.columns]:
            raise InputError(unknown("column", missing[0], map(str, table.columns)))
        if factors is None:
            codes = codes.drop(columns=names)
        factors = table[names]
    logging.captureWarnings(True)
    scores = score(
        codes,
        factors,
        _words(options.metrics) or DEFAULT_METRICS,
        _kinds(_words(options.kinds)),
        options.seed,
        peers=[_read(path, "codes") for path in options.peers],
        yardsticks=options.yardsticks,
        plugins=options.plugins,
    )
    width = max(map(len, scores))
    lines = [f"{name:{width}}  {value:.6f}" for name, value in scores.items()]
    print(json.dumps(scores) if options.json else "\n".join(lines))
    return 0


def _read(path: Path, key: str) -> pd.DataFrame:
    if path.suffix.lower() in (".npy", ".npz"):
        return as_frame(read_array(path, key), key).rename(columns=str)
    return read_table(path)


def _holds_factors(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "factors.npy" in archive.namelist()


def _words(given: list[str] | None) -> list[str]:
    return [word.strip() for text in given or [] for word in text.split(",") if word.strip()]


def _kinds(words: list[str]) -> Kinds:
    if words and all("=" in word for word in words):
        return {word.rpartition("=")[0]: word.rpartition("=")[2] for word in words}
    return words[0] if len(words) == 1 else words or None
