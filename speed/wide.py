"""Scoring wide codes and many factors, on one core: python speed/wide.py"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import disbench

ROOM_SIZES = [10, 10, 10, 8, 4, 15]
ROOM_KINDS = ["cyclic"] * 3 + ["ordered", "categorical", "ordered"]


def timed(
    case: str, codes: np.ndarray, factors: np.ndarray, metrics: list[str], **more: object
) -> None:
    for metric in metrics:
        started = time.perf_counter()
        disbench.score(codes, factors, metric, **more)
        print(f"{case}: {metric} {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    threadpool_limits(1)
    rng = np.random.default_rng(0)
    factors = rng.integers(0, ROOM_SIZES, (15_000, len(ROOM_SIZES)))
    hidden = np.tanh((factors / factors.std(0) - 1.5) @ rng.normal(size=(6, 64)) / 2)
    for latents in (512, 2048):
        # Like a network's features: rectified mixtures of all the factors.
        mixed = hidden @ rng.normal(size=(64, latents)) / 8
        codes = (mixed + 0.05 * rng.normal(size=mixed.shape)).clip(min=0).astype(np.float32)
        metrics = ["mig", "med", "mcc", "identifiability", "dci"]
        timed(f"{latents} latents", codes, factors, metrics, kinds=ROOM_KINDS)
    for count in (10, 50):
        factors = rng.integers(0, 10, (6000, count))
        codes = factors + 0.3 * rng.normal(size=factors.shape)
        timed(f"{count} factors", codes, factors, ["downstream", "infomec"])
