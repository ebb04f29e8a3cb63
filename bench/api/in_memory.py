"""Data that a program holds in memory, handed to a sweep as a file."""

import io
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ..core import files
from ..core.errors import InputError
from ..sweep.entries import listed_entries
from ..user_files.frames import as_frame, numbers_of

READER = "arrays"  # the documented default of `use` for such an entry
SIDE_COLUMNS = ("labels", "groups", "times")


def with_arrays_saved(sweep: dict[str, Any]) -> dict[str, Any]:
    """Workers map the file, and its content gives the data set its key."""
    entries = listed_entries("datasets", sweep.get("datasets") or [])
    if not any(_holds_arrays(options) for _, options, _ in entries):
        return sweep
    saved = [{name: saved_entry(own) if _holds_arrays(own) else own} for name, own, _ in entries]
    return sweep | {"datasets": saved}


def _holds_arrays(options: Any) -> bool:
    return isinstance(options, dict) and _is_array(options.get("x"))


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape")


def saved_entry(options: dict[str, Any]) -> dict[str, Any]:
    x = options["x"]
    entry: dict[str, Any] = {"use": READER} | options | {"x": "x"}
    if isinstance(x, pd.DataFrame):
        x = numbers_of(x, "examples")
    elif hasattr(x, "detach"):
        x = (x.float() if x.is_floating_point() else x).detach().cpu().numpy()
    x = x.toarray() if hasattr(x, "toarray") else np.asarray(x)
    if x.dtype.kind not in "buif":
        raise InputError(f"the examples must be numbers, not {x.dtype}")
    entry["path"] = files.home() / "from-memory" / f"{joblib.hash(x)}.npz"
    if not entry["path"].exists():
        with files.writing(entry["path"]) as file:
            np.savez(file, x=x)
    table = _factor_table(entry, len(x))
    if table is not None:
        table.to_parquet(content := io.BytesIO(), index=False)
        entry["table"] = entry["path"].with_name(f"{joblib.hash(content.getvalue())}.parquet")
        files.write(entry["table"], content.getvalue())
    return entry


def _factor_table(entry: dict[str, Any], rows: int) -> pd.DataFrame | None:
    """Take the factors, labels, groups and times that are arrays out of the entry."""
    parts = []
    if (factors := entry.pop("factors", None)) is not None:
        frame = pd.DataFrame(factors) if isinstance(factors, dict) else as_frame(factors, "factors")
        parts.append(frame.rename(columns=lambda n: n if isinstance(n, str) else f"factor_{n}"))
    for name in SIDE_COLUMNS:
        if _is_array(entry.get(name)):
            parts.append(as_frame(entry[name], name).iloc[:, :1].set_axis([name], axis=1))
            entry[name] = name
    for part in parts:
        if len(part) != rows:
            raise InputError(f"there are {rows} examples, and {len(part)} rows of {list(part)}")
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1) if parts else None
