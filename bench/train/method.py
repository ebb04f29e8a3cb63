"""The base class of methods."""

import inspect
import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from ..core.errors import InputError, WrongReturn
from ..core.layouts import in_usual_layout
from ..core.supervision import EXAMPLES, Sees
from ..plugins.options import Configurable
from .final_activation import final_activation
from .setup import Setup
from .step import EXACT_JACOBIAN_ENTRIES, Step

Terms = dict[str, Tensor]
# A hyperparameter with one of these names would hide a function that every run needs.
ALWAYS_CALLED = (
    *("build", "loss", "after_step", "fit", "optimizers", "lr_factor", "encode", "decode"),
    *("forward", "train", "eval", "to", "parameters"),
)


class Method(Configurable, nn.Module):
    """An autoencoder on the shared networks. Override only what differs.

    Annotated class attributes with defaults are hyperparameters. It trains as ordinary PyTorch
    unless it says that it is `stackable`.
    """

    grid: ClassVar[dict[str, list[Any]]] = {}  # what `tune: true` searches
    control: ClassVar[bool] = False  # a yardstick, not a contender
    only_for: ClassVar[Literal["pictures", "vectors"] | None] = None
    restarts: ClassVar[int] = 1  # the default of the `train` key
    # The author's word that `loss` keeps all its state in tensors, so that it may be recorded once
    # and replayed for many models. A `float` hyperparameter may then arrive as a 0-d tensor.
    stackable: ClassVar[bool] = False

    encoder: nn.Module
    decoder: nn.Module

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        needed = [*ALWAYS_CALLED, "mean"] if cls.decode is Method.decode else ALWAYS_CALLED
        for name in inspect.get_annotations(cls):
            if name in needed and not callable(getattr(cls, name)):
                raise TypeError(f"the hyperparameter {name!r} hides Method.{name}(); rename it")

    def __init__(self, setup: Setup, **options: Any) -> None:
        nn.Module.__init__(self)
        self.setup = setup
        self.configure(options, setup.shape)
        self.build()

    @property
    def sees(self) -> Sees:
        """What training shows it. Set it in the class, or compute it from hyperparameters."""
        return EXAMPLES

    def build(self) -> None:
        """Create the networks."""
        self.encoder = self.setup.encoder()
        self.decoder = self.setup.decoder()

    def loss(self, x: Tensor, step: Step) -> Terms:
        """Named terms, each a scalar or one value per example. The sum of their means is minimised.

        A method that does not define this takes no gradient steps.
        """
        raise NotImplementedError

    def after_step(self) -> None:
        """Called after every optimiser step, without gradients: for averages and clipping."""

    def fit(self, x: Tensor) -> None:
        """Called once after the gradient steps, with a sample of training rows."""

    def optimizers(self, lr: float) -> list[torch.optim.Optimizer]:
        """A parameter group's `clip`, if it has one, bounds each element of its gradient."""
        return [torch.optim.Adam(self.parameters(), lr, fused=True)]

    def lr_factor(self, progress: float, schedule: str) -> float:
        """What the learning rates are multiplied by.

        For a rate that the method schedules itself, `schedule` is "constant".
        """
        return (1 + math.cos(math.pi * progress)) / 2 if schedule == "cosine" else 1.0

    def encode(self, x: Tensor) -> Tensor:
        """The (B, K) codes that are scored."""
        return self.encoder(x)

    def sample_posterior(self, x: Tensor) -> Tensor:
        """Random codes of these examples, if the encoder gives a distribution."""
        return self.encode(x)

    def decode(self, z: Tensor) -> Tensor:
        """The expected example for each code."""
        return self.mean(self.decoder(z))

    def prior(self, count: int) -> Tensor:
        """Random codes to generate from."""
        return torch.randn(count, self.setup.latents)

    def mean(self, output: Tensor) -> Tensor:
        """From the decoder's output to data space."""
        return output.sigmoid() if self.setup.bernoulli else output

    def reconstruction(self, output: Tensor, x: Tensor) -> Tensor:
        """Cross-entropy on logits or squared error, summed over each example's values."""
        # Broadcasting would compare each output with other examples, or with other channels.
        if output.shape[1:] != x.shape[1:] and output.shape != x.shape[1:]:
            raise ValueError(
                f"reconstruction() needs an output of the examples' shape, {tuple(x.shape)}, "
                f"not {tuple(output.shape)}"
            )
        if self.setup.bernoulli:
            if activation := final_activation(output):
                raise ValueError(
                    f"reconstruction() takes logits, and this output has been through a "
                    f"{activation}. Give it self.decoder(z), with no final activation."
                )
            errors = nn.functional.softplus(output).addcmul(x, output, value=-1)
        else:
            errors = (output - x).square()
        return errors.sum(tuple(range(1, x.ndim)))

    def jacobian_columns(self, sampled: int) -> int:
        """How many Jacobian columns to take: all where that is cheap, otherwise `sampled`."""
        setup = self.setup
        is_small = setup.latents * setup.size <= EXACT_JACOBIAN_ENTRIES
        return setup.latents if is_small and not setup.network.convolutional else sampled

    def forward(self, x: Tensor, step: Step) -> Terms:
        terms = self.loss(x if self.setup.any_layout else in_usual_layout(x), step)
        if not isinstance(terms, dict) or not terms:
            raise WrongReturn(self.loss, "a dict of named terms, such as {'kl': kl}", terms)
        sees_pairs = self.sees.supervision == "pairs"
        shapes = [(), (len(x),), (len(x) // 2,)] if sees_pairs else [(), (len(x),)]
        for name, term in terms.items():
            # Averaging over pixels by accident would silently rescale every other weight.
            if not isinstance(term, Tensor) or term.shape not in shapes:
                each = "pair or example" if sees_pairs else "example"
                wanted = f"its term {name!r} as a tensor holding a scalar or one value per {each}"
                raise WrongReturn(self.loss, wanted, term)
        return {name: term.mean() for name, term in terms.items()}


def takes_steps(method: type[Method]) -> bool:
    return method.loss is not Method.loss


def seen_by(method: type[Method], options: dict[str, Any], shape: tuple[int, ...]) -> Sees:
    """What the method declares under these hyperparameters, without building its networks."""
    unbuilt = method.__new__(method)
    nn.Module.__init__(unbuilt)
    unbuilt.configure(options, shape)
    if not isinstance(sees := unbuilt.sees, Sees):
        raise InputError(f"`sees` must be Pairs(), Neighbours() or Labels(), not {sees!r}")
    return sees


def suits(method: type[Method], shape: tuple[int, ...]) -> bool:
    if method.only_for not in (None, "pictures", "vectors"):
        raise InputError(f'`only_for` must be "pictures" or "vectors", not {method.only_for!r}')
    return method.only_for in (None, "pictures" if len(shape) == 3 else "vectors")


def says_stackable(method: type[Method]) -> bool:
    """A class vouches for its own code and its parents', and not for what a subclass changes."""
    return method.stackable and not unvouched_overrides(method)


def unvouched_overrides(method: type[Method]) -> list[str]:
    """What has been defined since the last class that set `stackable`."""
    vouched = next(cls for cls in method.__mro__ if "stackable" in vars(cls)).__mro__
    later = [cls for cls in method.__mro__ if cls not in vouched]
    return [
        name
        for cls in later
        for name, value in vars(cls).items()
        if not name.startswith("__") or inspect.isfunction(value)
    ]


def has_decoder(method: Method) -> bool:
    return hasattr(method, "decoder") or type(method).decode is not Method.decode


def decodes_logits(method: Method) -> bool:
    """Whether `decode` puts the decoder's output through a sigmoid."""
    cls = type(method)
    return method.setup.bernoulli and cls.decode is Method.decode and cls.mean is Method.mean


def frozen(module: nn.Module, *inputs: Tensor) -> Tensor:
    """Call `module` so that gradients reach the inputs but not its weights."""
    weights = {name: weight.detach() for name, weight in module.named_parameters()}
    return torch.func.functional_call(module, weights, inputs)
