"""The networks that a sweep's `train` keys name."""

from itertools import product
from pathlib import Path

from ..core.errors import InputError
from ..core.files import digest
from ..plugins.finding import find
from ..plugins.length import ignores_length
from ..plugins.loading import load_class
from ..plugins.origins import code_origin
from ..plugins.sources import Plugin
from ..store.records import NetworkInfo
from ..train.network import Network
from ..train.network_fit import require_fit
from ..train.setup import Setup
from .axes import Axes


class Networks:
    """Each is read once, when it is first named."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plugins: dict[str, Plugin] = {}
        self.infos: dict[str, NetworkInfo] = {}
        self._tried: set[tuple[object, ...]] = set()

    def require_suitable(self, train: Axes, shape: tuple[int, ...]) -> None:
        # One size of each will do, and a grid may list thousands.
        first = {key: values[0] for key, values in train.items()}
        for name, likelihood in product(train["network"], train["likelihood"]):
            if name not in self.plugins:
                self._read(name)
            if self.infos[name].convolutional and len(shape) != 3:
                problem = f"`network: {name}` takes pictures, and this data set holds vectors"
                raise InputError(problem)
            plugin, case = self.plugins[name], (name, shape, likelihood, first["latents"])
            if not plugin.shipped and case not in self._tried:
                network, tried = load_class(plugin, Network)(), first | {"likelihood": likelihood}
                require_fit(plugin, Setup.of(shape, network, tried, seed=0, bf16=False))
                self._tried.add(case)

    def require_shipped(self) -> None:
        """Under a benchmark, where a file of the user's may have taken a shipped one's name."""
        for name, plugin in self.plugins.items():
            if not plugin.shipped:
                raise InputError(
                    f"no shipped result holds, because {plugin.sources[plugin.module].path} "
                    f"replaces the network {name}. Rename that file, or train the baselines on "
                    "it with `retrain: true`.",
                    ("benchmark",),
                )

    def _read(self, name: str) -> None:
        plugin = self.plugins[name] = find("networks", name, self.folder)
        cls, origin = load_class(plugin, Network), code_origin(plugin)
        self.infos[name] = NetworkInfo(
            code=digest(origin),
            convolutional=cls.convolutional,
            stackable=cls.says_stackable(),
            relative_cost=cls.relative_cost,
            origin=origin,
            ignores_length=ignores_length(plugin),
        )
