"""The table of responses in docs/metrics.md: python studies/metric_responses.py"""

import numpy as np

import disbench

SIZES, ROWS = (6, 8, 10, 12), 15_000
METRICS = (
    "mig dci sap modularity explicitness irs factor_vae_score beta_vae_score infomec mcc "
    "identifiability downstream total_correlation"
)
RNG = np.random.default_rng(0)


def code_of(factors: np.ndarray, noise: float = 0.02) -> np.ndarray:
    return (factors - factors.mean(0)) / factors.std(0) + noise * RNG.normal(size=factors.shape)


def scores(codes: np.ndarray, factors: np.ndarray) -> dict[str, str]:
    found = {}
    for metric in METRICS.split():
        try:
            found |= {
                name: f"{v:.2f}" for name, v in disbench.score(codes, factors, metric).items()
            }
        except disbench.InputError:
            found[metric] = "refused"
    return found


if __name__ == "__main__":
    factors = RNG.integers(0, SIZES, (ROWS, 4))
    linked = factors.copy()
    linked[:, 1] = factors[:, 0] + RNG.integers(0, 3, ROWS)
    turn = np.kron(np.eye(2), [[1, 1], [-1, 1]]) / 2**0.5
    columns = {
        "Perfect": scores(code_of(factors), factors),
        "Rotated": scores(code_of(factors) @ turn, factors),
        "Warped": scores(np.exp(2 * code_of(factors)), factors),
        "Duplicated": scores(np.hstack([code_of(factors), code_of(factors)]), factors),
        "Noisy": scores(code_of(factors, 0.5), factors),
        "Correlated": scores(code_of(linked), linked),
        "Pure noise": scores(RNG.normal(size=(ROWS, 4)), factors),
    }
    print("| Score |", " | ".join(columns), "|\n|" + "---|" * (1 + len(columns)))
    for name in columns["Perfect"]:
        print(f"| {name} |", " | ".join(column[name] for column in columns.values()), "|")
