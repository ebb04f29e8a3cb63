# The public API. Type checkers read this file, and so does __init__.py.

from .bench.api.datasets import Split as Split, dataset as dataset
from .bench.api.models import Model as Model, load as load
from .bench.api.results import Results as Results, open_results as open_results
from .bench.api.running import run as run
from .bench.api.scoring import Scores as Scores, score as score, with_kinds as with_kinds
from .bench.checks.contract import check as check
from .bench.core.blocks import in_blocks as in_blocks
from .bench.core.errors import InputError as InputError, unknown as unknown
from .bench.core.factors import Factor as Factor, FactorKind as FactorKind
from .bench.core.supervision import (
    Examples as Examples,
    Labels as Labels,
    Neighbours as Neighbours,
    Pairs as Pairs,
    Sees as Sees,
)
from .bench.core.versions import __version__ as __version__
from .bench.data.contents import Contents as Contents, grid_values as grid_values
from .bench.data.dataset import (
    Dataset as Dataset,
    Download as Download,
    Generated as Generated,
    Stored as Stored,
    fitted_sides as fitted_sides,
    resize as resize,
)
from .bench.plugins.options import by_data as by_data, by_pixels as by_pixels
from .bench.scoring.boosting import boosted_trees as boosted_trees
from .bench.scoring.decoder import Decoder as Decoder
from .bench.scoring.information import binned as binned, mutual_information as mutual_information
from .bench.scoring.matching import matched_mean as matched_mean, spearman as spearman
from .bench.scoring.metric import FactorMean as FactorMean, Metric as Metric, Sample as Sample
from .bench.scoring.one_latent import explained_by_one_latent as explained_by_one_latent
from .bench.scoring.reference_trees import reference_trees as reference_trees
from .bench.train.layers import CoordinateMLP as CoordinateMLP, mlp as mlp
from .bench.train.method import Method as Method, Terms as Terms, frozen as frozen
from .bench.train.network import Network as Network
from .bench.train.setup import Setup as Setup
from .bench.train.step import Jacobian as Jacobian, Step as Step
from .bench.train.transformer import Transformer as Transformer
from .bench.user_files.array_files import (
    ARRAY_FILES as ARRAY_FILES,
    ArrayFile as ArrayFile,
    as_table as as_table,
    npz_blocks as npz_blocks,
    read_hdf5 as read_hdf5,
)
from .bench.user_files.cells import typed as typed
from .bench.user_files.frames import (
    factors_of as factors_of,
    feature_columns as feature_columns,
    named_columns as named_columns,
    numbers_of as numbers_of,
)
from .bench.user_files.tables import (
    TABLES as TABLES,
    TableFormat as TableFormat,
    read_table as read_table,
)
