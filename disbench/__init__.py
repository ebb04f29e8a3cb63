"""A benchmark harness for disentangled representation learning."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# In a checkout, bench/ and the plug-in folders lie beside this package; a wheel has them inside.
if not (Path(__file__).parent / "bench").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

if TYPE_CHECKING:
    from disbench.bench.checks.contract import check
    from disbench.bench.data.contents import Contents, grid_values, in_blocks, npz_blocks, read_hdf5
    from disbench.bench.data.dataset import Dataset, Download, Generated, Stored, resize
    from disbench.bench.errors import InputError, unknown
    from disbench.bench.plugins.options import by_data
    from disbench.bench.runner.api import Results, run
    from disbench.bench.scoring.arrays import score, with_kinds
    from disbench.bench.scoring.boosting import boosted_trees
    from disbench.bench.scoring.decoder import Decoder
    from disbench.bench.scoring.factors import Factor, FactorKind
    from disbench.bench.scoring.information import binned, mutual_information
    from disbench.bench.scoring.maps import explained_by_one_latent, matched_mean, ranks, spearman
    from disbench.bench.scoring.metric import Metric, Sample
    from disbench.bench.scoring.reference_trees import reference_trees
    from disbench.bench.store.model import Model, load
    from disbench.bench.tables.frames import factors_of, numbers_of
    from disbench.bench.tables.reading import read_array, read_table
    from disbench.bench.train.method import Method, Terms, frozen
    from disbench.bench.train.networks import CoordinateMLP, mlp
    from disbench.bench.train.setup import Setup
    from disbench.bench.train.step import Jacobian, Step
    from disbench.bench.train.transformer import Transformer

# Imported on first use: torch takes a second to load, and `--help` and `score` do not need it.
_HOMES = {
    "checks.contract": ["check"],
    "data.contents": ["Contents", "grid_values", "in_blocks", "npz_blocks", "read_hdf5"],
    "data.dataset": ["Dataset", "Download", "Generated", "Stored", "resize"],
    "errors": ["InputError", "unknown"],
    "plugins.options": ["by_data"],
    "runner.api": ["Results", "run"],
    "scoring.arrays": ["score", "with_kinds"],
    "scoring.decoder": ["Decoder"],
    "scoring.boosting": ["boosted_trees"],
    "scoring.factors": ["Factor", "FactorKind"],
    "scoring.information": ["binned", "mutual_information"],
    "scoring.maps": ["explained_by_one_latent", "matched_mean", "ranks", "spearman"],
    "scoring.metric": ["Metric", "Sample"],
    "scoring.reference_trees": ["reference_trees"],
    "store.model": ["Model", "load"],
    "tables.frames": ["factors_of", "numbers_of"],
    "tables.reading": ["read_array", "read_table"],
    "train.method": ["Method", "Terms", "frozen"],
    "train.networks": ["CoordinateMLP", "mlp"],
    "train.setup": ["Setup"],
    "train.step": ["Jacobian", "Step"],
    "train.transformer": ["Transformer"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'disbench' has no attribute {name!r}")
    return getattr(import_module(f"disbench.bench.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
