"""Setting a GPU up for training, and checking that it trains as the CPU does."""

import os
import platform
from copy import deepcopy
from functools import cache

import torch
from torch import Tensor, nn

from ...core.errors import InputError

WORKERS_VARIABLE = "DISBENCH_GPU_WORKERS"
USUAL_WORKERS, MOST_WORKERS = 2, 16
CHECK_STEPS, TOLERANCE = 3, 1e-3


class Disagrees(ArithmeticError):
    pass


@cache
def prepare_gpu() -> None:
    """Make float32 exact and repeatable on this worker's GPU, and check it."""
    require_cuda()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    # Without this, the gradient of an operation such as `gather` is summed in any order.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    require_like_the_cpu("cuda")


def require_cuda() -> None:
    if not torch.cuda.is_available():
        why = "" if torch.version.cuda else f", since its build, {torch.__version__}, has no CUDA"
        raise InputError(f"torch finds no CUDA device on the host {platform.node()}{why}")


def workers_per_gpu() -> int:
    """Several, since plain training keeps a GPU busy for only a small part of each step."""
    given = os.environ.get(WORKERS_VARIABLE, "").strip() or str(USUAL_WORKERS)
    if not (given.isdecimal() and 1 <= int(given) <= MOST_WORKERS):
        wanted = f"a whole number from 1 to {MOST_WORKERS}"
        raise InputError(f"{WORKERS_VARIABLE} must be {wanted}, not {given!r}")
    return int(given)


def gpu_share() -> int:
    """The bytes of its GPU that one worker may count on."""
    return torch.cuda.mem_get_info()[1] // workers_per_gpu()


def gpu_has_bf16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


def name_and_memory() -> str:
    return f"{torch.cuda.get_device_name()} with {torch.cuda.mem_get_info()[1] / 2**30:.0f} GiB"


def require_like_the_cpu(device: str) -> None:
    """Train a little with each of the libraries that a run needs: cuDNN, cuBLAS and torch's own."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        x = torch.rand(16, 3, 8, 8)
        model = nn.Sequential(
            nn.Conv2d(3, 8, 4, 2, 1), nn.SiLU(), nn.Linear(4, 4), nn.ConvTranspose2d(8, 3, 4, 2, 1)
        )
    expected, found = (_losses(deepcopy(model).to(d), x.to(d)) for d in ("cpu", device))
    if not torch.allclose(found, expected, rtol=TOLERANCE):
        raise Disagrees(f"its losses are {found.tolist()}, and the CPU's {expected.tolist()}")


@torch.enable_grad()
def _losses(model: nn.Module, x: Tensor) -> Tensor:
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.01, fused=True), []
    for _ in range(CHECK_STEPS):
        loss = (model(x) - x).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).cpu()
