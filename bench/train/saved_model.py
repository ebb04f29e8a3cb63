"""A trained model as tensors, and the same model again from them, checked."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from ..core.errors import InputError, WrongReturn
from ..core.noise import global_generators_kept, seed_global_generators
from ..plugins.loading import blamed_on
from .arrays import Tensors, from_group, in_group
from .instance import Instance, Member, Recipe
from .method import Method, has_decoder
from .state.capturing import State, StateLost

# A reloaded model must repeat its outputs on this many rows, or on fewer where they are large.
CHECK_ROWS, FEWEST_CHECK_ROWS, CHECK_VALUES = 256, 4, 2**14
# Another processor rounds differently, which may tip a quantised code over to its next level.
TOLERANCE, STRAY_SHARE = 1e-3, 0.02
PRIOR_ROWS = 16
REMEDY = (
    "Either its code has changed since, or its network's has, or it keeps state that cannot be "
    "saved: keep that in parameters or buffers."
)


@torch.no_grad()
def encode(instance: Instance, batches: Iterable[Tensor]) -> Tensor:
    parts = []
    with instance.running():
        for batch in batches:
            codes = instance.model.encode(batch)
            if not isinstance(codes, Tensor) or codes.ndim != 2 or len(codes) != len(batch):
                raise WrongReturn(_behind(instance.model, "encode"), "(B, K) codes", codes)
            parts.append(codes.float())
    return torch.cat(parts)


@torch.no_grad()
def sample_posterior(instance: Instance, batches: Iterable[Tensor]) -> Tensor:
    with instance.running():
        return torch.cat([instance.model.sample_posterior(batch) for batch in batches]).float()


def decode(instance: Instance, z: Tensor) -> Tensor:
    with instance.running():
        examples = instance.model.decode(z)
    if not isinstance(examples, Tensor) or examples.numel() != len(z) * instance.model.setup.size:
        wanted = f"a batch of examples of shape {instance.recipe.shape}"
        raise WrongReturn(_behind(instance.model, "decode"), wanted, examples)
    return examples


def prior(instance: Instance, count: int) -> Tensor:
    with instance.running():
        codes = instance.model.prior(count)
    if not isinstance(codes, Tensor):
        raise WrongReturn(instance.model.prior, "a tensor of (count, K) codes", codes)
    return codes


def _behind(model: Method, name: str) -> Callable[..., Any]:
    """The author's function: `encode` or `decode`, or else the network that the default calls."""
    is_default = getattr(type(model), name) is getattr(Method, name)
    network = getattr(model, f"{name}r", None)
    return getattr(network, "forward", network) if is_default and network else getattr(model, name)


def save_model(instance: Instance, examples: Tensor) -> Tensors:
    """The weights, any other state that training gave it, and its outputs on some `examples`."""
    tensors = in_group("model", {name: t.clone() for name, t in _weights(instance.model).items()})
    if not instance.recipe.plugin.shipped:  # those keep all their state in their weights
        tensors |= in_group("state", _state_beyond_weights(instance))
        tensors |= in_group("check", _prior_draws(instance))
    rows = min(max(CHECK_VALUES // examples[0].numel(), FEWEST_CHECK_ROWS), CHECK_ROWS)
    x = examples[:rows]
    return tensors | in_group("check", {"examples": x, **_outputs(instance, x)})


def load_model(recipe: Recipe, member: Member, tensors: Tensors) -> Instance:
    """Raises InputError unless it gives the outputs that it gave when it had just been trained."""
    weights, state, expected = (from_group(group, tensors) for group in ("model", "state", "check"))
    with global_generators_kept(), blamed_on(recipe.plugin):
        instance = _rebuilt(recipe, member)
        if state:
            # Whatever cannot be put back may not matter, as a scheduler does not.
            built = {n: t for n, t in _weights(instance.model).items() if not is_lazy(t)}
            instance.restore(State.from_tensors(state), weights | built)
        _load_weights(instance, weights)
        if "prior" in expected:
            _refuse_another_prior(instance, expected["prior"])
        found = _outputs(instance, expected["examples"], expected["codes"]) if expected else {}
    for name, values in found.items():
        if name in expected and not _agree(values, expected[name]):
            raise InputError(
                f"once reloaded, {recipe.plugin.name} gives other {name} than it gave after "
                f"training. {REMEDY}"
            )
    return instance


def _rebuilt(recipe: Recipe, member: Member) -> Instance:
    instance = Instance(replace(recipe, device="cpu"), member)
    instance.model.eval()
    return instance


def _weights(model: Method) -> Tensors:
    return {n: t for n, t in model.state_dict(keep_vars=True).items() if isinstance(t, Tensor)}


def _load_weights(instance: Instance, weights: Tensors) -> None:
    """Including buffers that training created or resized."""
    model = instance.model
    with instance.running():
        built = model.state_dict()
        for name, weight in weights.items():
            owner, _, attribute = name.rpartition(".")
            module = model.get_submodule(owner)
            is_buffer = attribute in dict(module.named_buffers(recurse=False))
            if name not in built or (is_buffer and built[name].shape != weight.shape):
                module.register_buffer(attribute, weight.clone())
        extra_state = {name: v for name, v in built.items() if not isinstance(v, Tensor)}
        try:
            model.load_state_dict(extra_state | weights)
        except RuntimeError as error:
            name = instance.recipe.plugin.name
            raise InputError(
                f"the stored weights do not fit {name}. {REMEDY} {' '.join(str(error).split())}"
            ) from error


def _state_beyond_weights(instance: Instance) -> Tensors:
    """Its Python state, unless building it again and loading its weights gives the same."""
    weights = _weights(instance.model)
    try:
        state = instance.state(weights).copy()
    except StateLost:
        return {}
    try:
        rebuilt = _rebuilt(instance.recipe, instance.member)
        _load_weights(rebuilt, weights)
        differs = state.difference(rebuilt.state(_weights(rebuilt.model))) is not None
    except Exception:  # as when `fit` has added a layer
        differs = True
    return state.tensors() if differs else {}


@torch.no_grad()
def _outputs(instance: Instance, x: Tensor, codes: Tensor | None = None) -> Tensors:
    """The codes of `x`, and what `codes`, or else those, decode to."""
    seed_global_generators(0)
    outputs = {"codes": encode(instance, [x.clone()])}
    if has_decoder(instance.model):
        z = outputs["codes"] if codes is None else codes
        outputs["reconstructions"] = decode(instance, z.clone()).float()
    return outputs


@torch.no_grad()
def _prior_draws(instance: Instance) -> Tensors:
    """Nothing if `prior` fails, which matters only to those who sample."""
    seed_global_generators(0)
    with suppress(Exception), instance.running():
        return {"prior": instance.model.prior(PRIOR_ROWS).float().clone()}
    return {}


def _refuse_another_prior(instance: Instance, expected: Tensor) -> None:
    """A model whose prior has lost its state can still encode and decode."""

    def refuse(count: int) -> Tensor:
        name = instance.recipe.plugin.name
        raise InputError(f"once reloaded, {name} has another prior. {REMEDY}")

    found = _prior_draws(instance)
    if not (found and _agree(found["prior"], expected)):
        vars(instance.model)["prior"] = refuse


def _agree(found: Tensor, expected: Tensor) -> bool:
    if found.shape != expected.shape:
        return False
    # Against the values' spread, with an allowance for rounding around a large constant.
    allowed = TOLERANCE * (expected - expected.mean(0)).abs().max() + 1e-5 * expected.abs().max()
    close = ((found - expected).abs() <= allowed).flatten(1).all(1)
    return bool((~close).float().mean() <= STRAY_SHARE)
