import json
import logging
import warnings
from argparse import Namespace
from pathlib import Path

from pydantic import ValidationError

from ..api.scoring import DEFAULT_METRICS, Kinds, score
from ..core.errors import InputError, unknown
from ..user_files.array_files import ARRAY_FILES, ArrayFile
from ..user_files.codes import read_columns
from ..user_files.frames import feature_columns, named_columns
from ..user_files.tables import TableFormat


def main(options: Namespace) -> int:
    form = _format(options.format)
    codes, factors = read_columns(options.codes, "codes", form), None
    if options.factors or _holds_factors(options.codes):
        factors = read_columns(options.factors or options.codes, "factors", form)
    among_codes = _words(options.factor_columns) if factors is None else []
    if names := _words(options.factor_columns):
        factors = named_columns(codes if factors is None else factors, names)
    with warnings.catch_warnings(record=True) as doubts:
        scores = score(
            feature_columns(codes, among_codes, options.codes),
            factors,
            dict.fromkeys(
                _words(options.metrics) or DEFAULT_METRICS, {"outliers": options.outliers}
            ),
            _kinds(_words(options.kinds)),
            options.seed,
            peers=[
                feature_columns(read_columns(path, "codes", form), [], path)
                for path in options.peers
            ],
            yardsticks=options.yardsticks,
            plugins=options.plugins,
        )
    for doubt in doubts:
        logging.getLogger("disbench").warning("%s", doubt.message)
    width = max(map(len, scores))
    lines = [f"{name:{width}}  {value:.6f}" for name, value in scores.items()]
    print(json.dumps(scores) if options.json else "\n".join(lines))
    return 0


def _format(pairs: list[str]) -> TableFormat:
    try:
        return TableFormat.model_validate(dict(pair.partition("=")[::2] for pair in pairs))
    except ValidationError as error:
        (key,), reason = error.errors()[0]["loc"], error.errors()[0]["msg"]
        known = key in TableFormat.model_fields
        problem = f"{key}: {reason}" if known else unknown("key", key, TableFormat.model_fields)
        raise InputError(f"--format: {problem}") from None


def _holds_factors(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_FILES and bool(ArrayFile(path).key(None, "factors"))


def _words(given: list[str] | None) -> list[str]:
    return [word.strip() for text in given or [] for word in text.split(",") if word.strip()]


def _kinds(words: list[str]) -> Kinds:
    if words and all("=" in word for word in words):
        return {word.rpartition("=")[0]: word.rpartition("=")[2] for word in words}
    return words[0] if len(words) == 1 else words or None
