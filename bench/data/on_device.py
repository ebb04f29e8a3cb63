"""Drawing training batches on an accelerator, without waiting for the host at each step."""

import torch
from torch import Tensor

from ..core.noise import ROWS, Draw, Noise
from .contents import in_blocks
from .opened import OpenDataset, as_floats


class DeviceData:
    """The same batches as `data` gives, from examples that are kept or rendered on `device`.

    Stored examples larger than `room` bytes stay on the host, and each batch is copied over.
    """

    def __init__(self, data: OpenDataset, device: str, room: int) -> None:
        self.data, self.device = data, device
        self.shape, self.sample = data.shape, data.sample
        self.cumulative = None
        if data.cumulative is not None:
            self.cumulative = torch.tensor(data.cumulative[:-1], device=device)
        self.table: Tensor | None = None
        if data.held is None:
            values = data.values[data.training_rows]
            self.table = torch.tensor(values, dtype=torch.float32, device=device)
        elif data.held.nbytes <= room:
            self.table = torch.cat([torch.tensor(b, device=device) for b in in_blocks(data.held)])
            self.positions = torch.tensor(data.position[data.training_rows], device=device)

    def batches(self, noise: Noise, step: int, size: int) -> Tensor:
        draws = noise.draw(step, ROWS, Draw("uniform64", (size,)))
        if self.cumulative is None:
            chosen = (draws.flatten() * len(self.data.training_rows)).long()
        else:
            chosen = torch.searchsorted(self.cumulative, draws.flatten())
        if self.table is None:
            x = self.data.observe(self.data.training_rows[chosen.cpu().numpy()]).to(self.device)
        elif self.data.held is None:
            x = self.data.render(self.table[chosen])
        else:
            x = as_floats(self.table[self.positions[chosen]])
        return self.data.with_training_noise(x.unflatten(0, draws.shape), noise, step)
