"""Entries for models that were trained elsewhere."""

import inspect
import os
import symtable
from pathlib import Path
from typing import Any

from ..core.errors import InputError, unknown
from ..core.files import file_digest
from ..core.supervision import EXAMPLES, SUPERVISIONS, Labels, Pairs, Sees
from ..plugins import by_value
from ..plugins.finding import is_available, snapshot_of_text
from ..plugins.loading import load_class
from ..plugins.sources import Plugin, Source
from ..train.external import External, codes_from

NAME = "external"
KEYS = ("encoder", "checkpoint", "arguments", "codes", "supervision", "datasets", "title")


def is_meant(label: str, options: dict[str, Any], folder: Path) -> bool:
    """A method of the user's may well have a hyperparameter that is called `encoder`."""
    has_model = "encoder" in options or "codes" in options
    return has_model and not is_available("methods", label, folder)


def plugin_for(options: dict[str, Any], folder: Path) -> Plugin:
    if strangers := [key for key in options if key not in KEYS]:
        raise InputError(unknown("key", strangers[0], KEYS))
    if "codes" in options and options.keys() & {"encoder", "checkpoint", "arguments"}:
        raise InputError("give either `codes`, or an `encoder` with its `checkpoint`")
    module, function = by_value.Module(), options.get("encoder")
    module.bind("_External", External)
    if callable(function) and hasattr(function, "__name__"):
        module.bind("_make_encoder", function)
    elif "encoder" in options:
        module.statements += _import_of(function, folder)
    body = "make_encoder = staticmethod(_make_encoder)" if "encoder" in options else "pass"
    module.statements.append(f"class _Entry(_External):\n    {body}")
    plugin = snapshot_of_text("methods", NAME, module.text, "_Entry", folder)
    if "encoder" in options:
        _require_callable(load_class(plugin, External).make_encoder, options)
    return plugin


def _require_callable(function: Any, options: dict[str, Any]) -> None:
    checkpoint, arguments = [Path()] if options.get("checkpoint") else [], options.get("arguments")
    try:
        inspect.signature(function).bind(*checkpoint, **arguments or {})
    except TypeError as error:
        raise InputError(
            f"the encoder's function is called with the `checkpoint`, if there is one, and the "
            f"`arguments`, which gives: {error}"
        ) from None


def _import_of(function: object, folder: Path) -> list[str]:
    """The statements that import FILE.py:NAME or MODULE:NAME."""
    place, _, name = str(function).rpartition(":")
    if not isinstance(function, str) or not place or not name.isidentifier():
        raise InputError(
            "`encoder` is a function that returns the encoder, named as in `my_models.py:load`"
        )
    statements = []
    if place.endswith(".py"):
        file = folder / Path(place).expanduser()
        if not file.is_file():
            raise InputError(f"{file} does not exist")
        _require_defined(name, file)
        parts = Path(os.path.relpath(file, folder)).with_suffix("").parts
        place = ".".join(parts)
        if not all(map(str.isidentifier, parts)):  # it cannot be reached from the sweep's folder
            place = file.stem
            statements = ["import sys", f"sys.path.insert(0, {str(file.resolve().parent)!r})"]
    if not all(map(str.isidentifier, place.split("."))):
        raise InputError(f"Python cannot import a module that is named {place!r}; rename it")
    return [*statements, f"from {place} import {name} as _make_encoder"]


def _require_defined(name: str, file: Path) -> None:
    text = Source.read(file).text
    symbols = symtable.symtable(text, str(file), "exec").get_symbols()
    if name not in (symbol.get_name() for symbol in symbols) and "import *" not in text:
        functions = [symbol.get_name() for symbol in symbols if symbol.is_namespace()]
        raise InputError(f"{file}: {unknown('function', name, functions)}")


def declared_supervision(options: dict[str, Any]) -> Sees:
    given = options.get("supervision") or "none"
    if given not in SUPERVISIONS:
        raise InputError(unknown("supervision", given, SUPERVISIONS))
    kinds: dict[str, Sees] = {"none": EXAMPLES, "pairs": Pairs(), "labels": Labels()}
    return kinds[given]


def files_by_seed(
    options: dict[str, Any], dataset: str, rows: int, seeds: list[int], folder: Path, is_trial: bool
) -> dict[str, str]:
    """One model is one run, so it takes the first seed. Several take the seeds in their order."""
    given = options.get("codes", options.get("checkpoint"))
    names = [str(name) for name in (given if isinstance(given, list | tuple) else [given]) if name]
    if len(names) == 1 and "{seed}" in names[0]:
        names = [names[0].replace("{seed}", str(seed)) for seed in seeds]
    paths = [
        (folder / Path(name.replace("{dataset}", dataset)).expanduser()).resolve() for name in names
    ]
    if "codes" in options and not paths:
        raise InputError("`codes` names no file")
    if len(paths) > len(seeds) and not is_trial:
        raise InputError(f"it has {len(paths)} files, and the sweep only {len(seeds)} seeds")
    first_with: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if "codes" in options:
            codes_from(path, rows)
        if len(paths) > 1:
            content = file_digest(path) if path.is_file() else str(path)
            if content in first_with:
                raise InputError(
                    f"{path} is the same as {first_with[content]}; one model is one run"
                )
            first_with[content] = path
    return {str(seed): str(path) for seed, path in zip(seeds, paths, strict=False)}
