"""Recording a stack, and trying it against plain copies before it is trusted."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ...core.batch import Batch
from ...core.errors import describe
from ...core.noise import Noise
from ..engine import WORKER_FAULTS, TrainingData
from ..instance import Instance, Member, Recipe
from ..memory import PeakMemory
from ..plain import Plain
from ..state.capturing import StateLost
from . import conditions
from .plain_copy import PlainCopy, copied
from .stacked import NotStackable, Stacked, named_tensors

# The trial's steps lie at these shares of training, so that a warm-up or a late term shows.
TRIAL_POINTS = (0.0, 0.4, 0.9)
# A model in a stack takes up to this many times a plain one's memory, while the stack is tried.
STACKED_OVER_PLAIN = 3


class TooLarge(Exception):
    def __init__(self, models: int) -> None:
        self.models = models  # that a stack should have at most


def stack(recipe: Recipe, members: list[Member], data: TrainingData) -> Stacked:
    """One engine for all the members, or NotStackable with the reason."""
    try:
        with _declining(recipe):
            return _tried(recipe, members, data, one_by_one=False)
    except NotStackable:
        if recipe.device == "cpu" or len(members) == 1:
            raise
    # vmap's kernels round differently, which a quantised code can magnify. A GPU still gains,
    # since it runs the models' own kernels side by side.
    with _declining(recipe):
        return _tried(recipe, members, data, one_by_one=True)


def require_room(recipe: Recipe, members: list[Member], data: TrainingData, room: float) -> None:
    """Raises TooLarge unless a stack of them fits in `room` bytes."""
    fitting = int(room / stacked_bytes(recipe, members[0], data))
    if fitting < len(members):
        raise TooLarge(fitting)


def stacked_bytes(recipe: Recipe, member: Member, data: TrainingData) -> int:
    """The memory to allow for a model in a stack, judging by a plain one."""
    with _declining(recipe):
        plain = Plain(Instance(recipe, member))
        batch = data.batches(plain.noise, 0, recipe.train["batch_size"])
        with plain.instances[0].running(), PeakMemory() as peak:
            plain.gradients(batch, 0)
    weights = sum(tensor.nbytes for tensor in named_tensors(plain.model).values())
    with_optimizer = 3 * weights  # Adam keeps two numbers for each
    return STACKED_OVER_PLAIN * (peak.bytes + with_optimizer + batch.x.nbytes)


@contextmanager
def _declining(recipe: Recipe) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # vmap asks for a report to torch's makers about each operation that it loops over.
            warnings.filterwarnings("ignore", "There is a performance drop")
            yield
    except (NotStackable, *WORKER_FAULTS):
        raise
    except StateLost as reason:
        raise NotStackable(str(reason)) from reason
    except Exception as error:
        if isinstance(error, AttributeError) and error.name == "seed":
            raise NotStackable("loss() reads the seed") from error
        # Whatever is wrong with the method itself will be raised again when it runs plainly.
        problem = describe(error, recipe.plugin.files)
        raise NotStackable(f"recording it failed: {problem}") from error


def _tried(recipe: Recipe, members: list[Member], data: TrainingData, one_by_one: bool) -> Stacked:
    instances = [Instance(recipe, member) for member in members]
    settings = [member.options for member in members]
    first_rows = sorted({settings.index(options) for options in settings})
    copies = [PlainCopy(Instance(recipe, members[row]), row) for row in first_rows]
    conditions.require_alike(instances, [copy.plain for copy in copies])
    noise = Noise([member.seed for member in members], recipe.device)

    def plain_half_of_step(point: float) -> tuple[Batch, int]:
        index = int(point * recipe.train["steps"])
        batch = data.batches(noise, index, recipe.train["batch_size"])
        for copy in copies:
            copy.compute_gradients(batch, index)
        return batch, index

    def compare_step(batch: Batch, index: int) -> None:
        losses = stacked.gradients(batch.copy(), index)
        for copy in copies:
            copy.compare_and_update(stacked, losses, batch, index)
        stacked.update(index)
        for copy in copies:
            copy.compare_tensors(stacked)

    batch, index = plain_half_of_step(TRIAL_POINTS[0])
    copies[0].require_python_unchanged()  # now, for a clearer reason than recording would give
    with instances[0].running():
        first = copies[0]
        stacked = Stacked(instances, batch.copy(), first.plain, first.own_draws, one_by_one)
        at_first = copied(stacked.tensors)
        compare_step(batch, index)
        for point in TRIAL_POINTS[1:]:
            compare_step(*plain_half_of_step(point))
    for copy in copies:
        copy.require_python_unchanged()
    stacked.start_again(at_first)
    return stacked
