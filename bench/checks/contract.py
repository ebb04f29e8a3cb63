"""Checking a plug-in file of any kind."""

from pathlib import Path

from ..core.errors import InputError
from ..data.dataset import Dataset
from ..plugins.finding import snapshot
from ..plugins.loading import load_class
from ..plugins.sources import KINDS, Kind
from ..scoring.metric import Metric
from ..train.method import Method
from ..train.network import Network
from .datasets import check_dataset
from .findings import Finding
from .methods import check_method
from .metrics import check_metric
from .networks import check_network

BASES: dict[Kind, type] = {
    "methods": Method,
    "datasets": Dataset,
    "metrics": Metric,
    "networks": Network,
}


def check(file: str | Path, data: Path | None = None) -> list[Finding]:
    """Each check's name, status and advice. `data` is the file for a stored data set."""
    file = Path(file).absolute()
    if not file.is_file():
        raise InputError(f"{file} is not a file")
    if file.parent.name not in KINDS:
        raise InputError(
            f"put {file.name} in methods/, metrics/, datasets/ or networks/ beside your sweep"
        )
    try:
        plugin = snapshot(file.parent.name, file)
        cls: type = load_class(plugin, BASES[plugin.kind])
    except InputError as error:
        return [Finding("loads", "FAIL", str(error))]
    if plugin.kind == "datasets":
        return check_dataset(plugin, cls, data)
    if plugin.kind == "networks":
        return check_network(plugin, cls)
    return (check_method if plugin.kind == "methods" else check_metric)(plugin, cls)
