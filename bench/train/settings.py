"""The keys under `train`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from ..plugins.options import Configurable, by_data


class TrainSettings(Configurable):
    steps: Annotated[int, Field(ge=1, le=10**9)] = 6000
    batch_size: Annotated[int, Field(ge=2, le=2**16)] = by_data(images=64, vectors=128)
    lr: PositiveFloat = by_data(images=1e-3, vectors=3e-3)
    schedule: Literal["cosine", "constant"] = "cosine"
    latents: Annotated[int, Field(ge=1, le=1024)] = 10
    network: str = by_data(images="conv", vectors="mlp")
    width: Annotated[int, Field(ge=1, le=2**14)] = 64
    depth: Annotated[int, Field(ge=1, le=64)] = 2
    likelihood: Literal["bernoulli", "gaussian"] = by_data(images="bernoulli", vectors="gaussian")
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    restarts: Annotated[int, Field(ge=1, le=256)] = 1
    engine: Literal["auto", "plain"] = "auto"
    score_every: Annotated[int, Field(ge=1)] | None = None  # steps; it changes no result

    def __init__(self, shape: tuple[int, ...], **options: Any) -> None:
        self.configure(options, shape)
