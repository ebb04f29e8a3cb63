"""Training batches, with what a method declares that it sees and nothing more."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..core.batch import Batch
from ..core.blocks import in_blocks
from ..core.devices import sent_to
from ..core.errors import InputError
from ..core.noise import PAIRS, ROWS, Draw, Noise, derived_seed
from ..core.supervision import EXAMPLES, Labels, Neighbours, Pairs, Sees
from .mapped import LargeMap
from .opened import OpenDataset, as_floats, as_values
from .pairs import PairSampler

PAIRS_AT_ONCE = 4096  # for several steps, since a draw of few costs nearly as much
# Small batches are made several at a time, while the code that makes them is in the cache.
STEPS_AHEAD, VALUES_AHEAD = 32, 2**16
EXAMPLES_AHEAD_ON_A_GPU, VALUES_AHEAD_ON_A_GPU = 2**12, 2**26
MOST_LABELS = 1024
TRIED_ROWS = 64
MEAN_PIXEL_ERROR = 1e-4  # rounding may tip a pixel at an edge to its other side


class Feed:
    """Rows are drawn on the host, so every device gets the same batches.

    Stored examples of up to `room` bytes are kept on `device`. InputError means that the data
    cannot give what `sees` asks for.
    """

    def __init__(
        self, data: OpenDataset, sees: Sees = EXAMPLES, device: str = "cpu", room: int = 0
    ) -> None:
        self.data, self.shape, self.device = data, data.shape, device
        self.pairs = PairSampler(data, sees) if isinstance(sees, Pairs | Neighbours) else None
        self.has_labels = isinstance(sees, Labels)
        if self.has_labels:
            _require_labels(data)
        self.renders = data.held is None or bool(self.pairs and self.pairs.renders)
        # Only pictures are worth rendering on a GPU.
        may_render_there = self.renders and data.images and device != "cpu"
        self.renders_on_device = may_render_there and renders_alike(data, device)
        self.table: Tensor | None = None
        if data.held is not None and not self.renders and data.held.nbytes <= room:
            self.table = torch.cat([torch.tensor(b, device=device) for b in in_blocks(data.held)])
        self._block: tuple[object, np.ndarray] | None = None
        self._ready: dict[tuple[object, ...], Batch] = {}

    def batches(self, noise: Noise, step: int, size: int) -> Batch:
        """One batch of `size` examples for each of the noise's seeds."""
        key = (tuple(noise.seeds), size, step)
        if key not in self._ready:
            steps = self._steps_made_with(step, len(noise.seeds) * size)
            drawn = [self.drawn(noise, s, size) for s in steps]
            if self.renders_on_device or self.table is not None:
                examples = self._made_on_device(np.stack(drawn))
            else:
                examples = [
                    self._made_on_host(noise, *each) for each in zip(steps, drawn, strict=True)
                ]
            self._ready = {
                (*key[:2], s): self._batch(noise, s, rows, x)
                for s, rows, x in zip(steps, drawn, examples, strict=True)
            }
        return self._ready.pop(key)

    def _steps_made_with(self, step: int, examples: int) -> range:
        """They are the same wherever training resumes, since their number may affect rounding."""
        if self.renders and not self.renders_on_device:
            return range(step, step + 1)
        values = math.prod(self.shape)
        if self.device == "cpu":
            room = VALUES_AHEAD // values
        else:  # where a call costs the host more than it costs the device
            room = min(VALUES_AHEAD_ON_A_GPU // values, EXAMPLES_AHEAD_ON_A_GPU)
        count = min(max(room // examples, 1), STEPS_AHEAD)
        first = step - step % count
        return range(first, first + count)

    def _made_on_device(self, drawn: np.ndarray) -> Sequence[Tensor]:
        """The examples of several steps, in one call. Nothing here depends on a seed."""
        together = drawn.reshape(-1, *drawn.shape[3:])
        if self.table is None:
            x = self.data.render(self._sent(as_values(self._values(together))))
        else:
            x = as_floats(self.table[self._sent(torch.from_numpy(self.data.position[together]))])
        return x.chunk(len(drawn))

    def _made_on_host(self, noise: Noise, step: int, drawn: np.ndarray) -> Tensor:
        data = self.data
        if self.renders:
            own = zip(drawn, noise.seeds, strict=True)
            blocks = [data.rendered(as_values(self._values(d)), seed, step) for d, seed in own]
            return self._sent(torch.cat(blocks))
        x = self._sent(data.observe(drawn.ravel()))
        if isinstance(data.held, LargeMap):
            data.held.read_ahead(self.drawn(noise, step + 1, drawn.shape[1]).ravel())
        return x

    def _batch(self, noise: Noise, step: int, drawn: np.ndarray, x: Tensor) -> Batch:
        def numbers(stream: int, each: Draw) -> Tensor:
            whole_batch = Draw(each.kind, (drawn.shape[1], *each.shape))
            return noise.draw(step, stream, whole_batch).flatten(0, 1)

        x = self.data.disturbed(x, numbers).unflatten(0, drawn.shape[:2])
        labels = self._labels(drawn)
        return Batch(x, None if labels is None else self._sent(labels))

    def drawn(self, noise: Noise, step: int, size: int) -> np.ndarray:
        """(seeds, size) rows, or (seeds, size, F) factor values of pairs that are rendered."""
        if self.pairs is None:
            positions = noise.on_cpu.draw(step, ROWS, Draw("uniform64", (size,)))
            return self.data.training_rows_at(positions.numpy())
        count = size // 2
        steps = max(PAIRS_AT_ONCE // count, 1)
        block, offset = divmod(step, steps)
        key = (tuple(noise.seeds), block, size)
        if self._block is None or self._block[0] != key:
            seeds = [derived_seed(seed, PAIRS, block) for seed in noise.seeds]
            self._block = key, np.stack([self.pairs.draw(seed, steps * count) for seed in seeds])
        pairs = self._block[1][:, offset * count : (offset + 1) * count]
        return np.concatenate([pairs[:, :, 0], pairs[:, :, 1]], axis=1)

    def sample(self, seed: int, most: int) -> Batch:
        """Up to `most` examples for one model, on the CPU, laid out as in training."""
        data = self.data
        if self.pairs is None:
            drawn = data.sampled_rows(seed, most)
        else:
            drawn = np.concatenate(self.pairs.draw(seed, most // 2).swapaxes(0, 1))
        x = data.examples_at(drawn, seed) if drawn.ndim == 2 else data.examples(drawn, seed)
        return Batch(torch.cat(list(x))[None], self._labels(drawn[None]))

    def _values(self, drawn: np.ndarray) -> np.ndarray:
        return drawn if self.pairs and self.pairs.renders else self.data.values[drawn]

    def _labels(self, rows: np.ndarray) -> Tensor | None:
        return torch.from_numpy(self.data.label_numbers[rows]) if self.has_labels else None

    def _sent(self, tensor: Tensor) -> Tensor:
        return sent_to(self.device, tensor)


def renders_alike(data: OpenDataset, device: str) -> bool:
    """Not if `render` uses NumPy, keeps tensors on the CPU or draws random numbers."""
    values = as_values(data.values[data.sampled_rows(0, TRIED_ROWS)])
    try:
        found = data.rendered(values.to(device), 0, 0).cpu()
    except torch.AcceleratorError:
        raise
    except Exception:
        return False
    return float((found - data.rendered(values, 0, 0)).abs().mean()) <= MEAN_PIXEL_ERROR


def _require_labels(data: OpenDataset) -> None:
    name, count = data.dataset.labels, data.label_count
    if not name:
        raise InputError("it has no labels; name one of its columns as `labels`")
    if not 2 <= count <= min(MOST_LABELS, len(data.training_rows) // 2):
        raise InputError(
            f"labels must be 2 to {MOST_LABELS:,} classes that rows share, and {name!r} has "
            f"{count:,} in {len(data.training_rows):,} training rows"
        )
