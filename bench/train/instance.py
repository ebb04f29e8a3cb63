"""One model, with Python state that it shares with no other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ..core.noise import IMPORT, derived_seed, seed_global_generators
from ..plugins import own_code
from ..plugins.finding import find
from ..plugins.loading import Import
from ..plugins.sources import Plugin
from .method import Method
from .network import Network
from .setup import Setup
from .state.capturing import Scope, State, StateLost, capture
from .state.kinds import Hooks
from .state.restoring import KNOWN_PACKAGES, restore
from .torch_settings import TorchSettings


@dataclass(frozen=True)
class Member:
    """What tells one model from the others of a stack."""

    options: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Recipe:
    """What the models of a stack have in common."""

    plugin: Plugin  # a method, on its network
    train: dict[str, Any]
    shape: tuple[int, ...]
    bf16: bool = False
    device: str = "cpu"
    labels: int = 0


def on_its_network(method: Plugin, train: dict[str, Any], folder: Path | None = None) -> Plugin:
    return method.on(find("networks", train["network"], folder))


class Instance:
    """A model that is built from its own import of the plug-in. Call it within `running()`."""

    def __init__(self, recipe: Recipe, member: Member) -> None:
        self.recipe, self.member = recipe, member
        self.imported = Import(recipe.plugin)
        self._files = frozenset(recipe.plugin.files)
        self._settings: TorchSettings | None = TorchSettings.current()
        self._built_texts: set[str] = set()
        with self.running():
            seed_global_generators(derived_seed(member.seed, IMPORT))
            cls = self.imported.plugin_class(Method)
            network = self.imported.plugin_class(Network, recipe.plugin.network)()
            any_layout = recipe.plugin.shipped  # other code may well call `view`
            setup = Setup.of(
                recipe.shape,
                network,
                recipe.train,
                member.seed,
                recipe.bf16,
                recipe.labels,
                any_layout,
            )
            seed_global_generators(member.seed)
            # Initialised on the CPU, so that every device starts from the same weights.
            self.model = cls(setup, **member.options).to(recipe.device)
            if not recipe.plugin.shipped:
                self._note_texts()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Its modules and its torch settings are in force here, and nowhere else."""
        if self._settings is None:  # they already are
            yield
            return
        outer, own, self._settings = TorchSettings.current(), self._settings, None
        own.apply()
        try:
            with self.imported.in_force(), torch.set_grad_enabled(torch.is_grad_enabled()):
                yield
        finally:
            self._settings = TorchSettings.current()
            outer.apply()

    def state(self, named: Mapping[str, Any] | None = None, **more: Any) -> State:
        """Of the model, its modules and `more`. `named` objects are mentioned and not described."""
        with self.running():
            return capture(self._roots(more), self._scope(named))

    def restore(
        self, saved: State, named: Mapping[str, Any] | None = None, **more: Any
    ) -> str | None:
        """Put a state back. Returns the place of something that could not be, or None."""
        with self.running():
            self.imported.import_also(saved.nodes[0]["parts"])
            self.imported.import_libraries(KNOWN_PACKAGES)
            return restore(saved, self._roots(more), self._scope(named))

    def _roots(self, more: dict[str, Any]) -> dict[str, Any]:
        settings = TorchSettings.current()
        hooks = [hook for table in settings.hooks.values() for hook in table.values()]
        own = {"self": self.model, **more, **self.imported.current_modules()}
        return own | {"torch's settings": repr(settings.values), "torch's hooks": Hooks(hooks)}

    def _scope(self, named: Mapping[str, Any] | None) -> Scope:
        return Scope(self._is_own, named or {}, self._built_texts)

    def _is_own(self, module: ModuleType | dict[str, Any]) -> bool:
        variables = module if isinstance(module, dict) else vars(module)
        if str(variables.get("__name__")).partition(".")[0] in own_code.HARNESS_PACKAGES:
            return False
        file = variables.get("__file__")
        return isinstance(file, str) and (file in self._files or own_code.is_plain_own_code(file))

    def _note_texts(self) -> None:
        try:
            self._built_texts = self.state().texts
        except StateLost:
            return  # it is raised again wherever the state is needed
