"""Choosing how a CPU multiplies two matrices."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
Product = Callable[..., Tensor]
PRODUCTS: dict[Any, Product] = {
    aten.mm.default: torch.mm,
    aten.bmm.default: torch.bmm,
    aten.addmm.default: torch.addmm,
}
FEW_COLUMNS = 4
# Multiply-adds. Below this, oneDNN's ten microseconds of set-up outweigh its speed.
LARGE = 2**20


def replacement(product: Product, left: Tensor, right: Tensor) -> Product | None:
    columns, faster = right.shape[-1], product
    if left.dtype == torch.float32 and left.numel() * columns > LARGE and _onednn_stays_exact():
        faster = _with_onednn(faster)
    if product is not torch.addmm and columns <= FEW_COLUMNS and min(left.shape[-2:]) >= 32:
        faster = _transposed(faster)
    return None if faster is product else faster


def _transposed(product: Product) -> Product:
    """BLAS vectorises along the result's rows, so a result of few columns is made transposed."""

    def transposed(left: Tensor, right: Tensor) -> Tensor:
        return product(right.mT.contiguous(), left.mT).mT.contiguous()

    return transposed


def _with_onednn(product: Product) -> Product:
    """Twice as fast as MKL on AMD's processors, where MKL leaves AVX-512 unused.

    torch turns to oneDNN for float32 only when it may round to bfloat16, which oneDNN does only
    where the processor has matrix units.
    """
    backend: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]

    def with_onednn(*arguments: Tensor, **scales: float) -> Tensor:
        usual, backend.fp32_precision = backend.fp32_precision, "bf16"
        try:
            return product(*arguments, **scales)
        finally:
            backend.fp32_precision = usual

    return with_onednn


@cache
def _onednn_stays_exact() -> bool:
    cpu = torch.cpu.get_capabilities()
    if not cpu.get("avx512_bf16") or cpu.get("amx_bf16"):
        return False
    last_bit_set = torch.full((256, 256), 1 + 2**-23)
    return torch.equal(_with_onednn(torch.mm)(last_bit_set, torch.eye(256)), last_bit_set)
