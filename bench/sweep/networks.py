"""The networks that a sweep's `train` keys name."""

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


class Networks:
    """Each is read once, when it is first named."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plugins: dict[str, Plugin] = {}
        self.infos: dict[str, NetworkInfo] = {}

    def require_suitable(self, name: str, images: bool) -> None:
        if name not in self.plugins:
            self._read(name)
        if self.infos[name].convolutional and not images:
            raise InputError(f"`network: {name}` takes pictures, and this data set holds vectors")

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
