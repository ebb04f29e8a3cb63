"""Fast DCI against scikit-learn's estimator, on one core: python speed/dci.py [CASES]"""

import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import disbench

# Factor sizes, latents, the share of mixing, and noise.
CASES = [
    ((10, 10, 10, 8, 4, 15), 10, 0.05, 0.1),
    ((40, 6), 6, 0.05, 0.3),
    ((3, 6, 8, 5, 10), 3, 0.1, 0.05),
    ((4, 6), 30, 0.2, 0.1),
    ((3, 6, 40, 32, 32), 10, 0.15, 0.05),
]
EVERY_METRIC = (
    "mig dci sap modularity explicitness irs factor_vae_score beta_vae_score infomec mcc "
    "identifiability downstream active_latents total_correlation"
)


def inputs(
    sizes: tuple[int, ...], latents: int, mixing: float, noise: float
) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(7)
    factors = rng.integers(0, sizes, (15_000, len(sizes)))
    weights = np.eye(len(sizes), latents) + mixing * rng.normal(size=(len(sizes), latents))
    codes = (factors - factors.mean(0)) / factors.std(0) @ weights
    return codes + noise * rng.normal(size=codes.shape), factors


def scored(arrays: tuple[np.ndarray, ...], metrics: object) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    scores = disbench.score(*arrays, metrics)
    return np.array(list(scores.values())), time.perf_counter() - started


if __name__ == "__main__":
    scored(inputs((2, 2), 2, 0, 1), EVERY_METRIC.split())  # imports
    threadpool_limits(1)
    print(f"every metric: {scored(inputs(*CASES[0]), EVERY_METRIC.split())[1]:.1f} s")
    for case in CASES[: int(sys.argv[1]) if sys.argv[1:] else None]:
        fast, seconds = scored(inputs(*case), "dci")
        exact, slow = scored(inputs(*case), {"dci": {"estimator": "reference"}})
        error = np.abs(fast - exact).max()
        times = f"{slow:.0f} s | {seconds:.2f} s | {slow / seconds:.0f}x"
        print(f"| {case[0]} | {case[1]} | {times} | {error:.3f} |", flush=True)
