"""The simulations behind docs/statistics.md: python studies/procedures.py"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from disbench.bench.leaderboard import statistics
from disbench.bench.leaderboard.selection import by_other_seeds

TRIALS, METHODS, SEEDS = 1000, 6, (5, 10, 50)
RNG = np.random.default_rng(2027)
Draw = Callable[[tuple[int, ...]], np.ndarray]


def two_modes(bad_share: float) -> tuple[Draw, float]:
    def draw(shape: tuple[int, ...]) -> np.ndarray:
        return np.where(RNG.random(shape) < bad_share, 0.6, 0.97) + RNG.normal(0, 0.01, shape)

    return draw, 0.97 - 0.37 * bad_share


SHAPES: dict[str, tuple[Draw, float]] = {
    "bell": (lambda shape: RNG.normal(0.4, 0.08, shape), 0.4),
    "skewed": (lambda shape: RNG.beta(8, 1, shape), 8 / 9),
    "half bad": two_modes(0.5),
    "a tenth bad": two_modes(0.1),
}


def bootstrap(scores: np.ndarray) -> tuple[float, float]:
    return tuple(np.quantile(RNG.choice(scores, (1000, len(scores))).mean(1), [0.025, 0.975]))


INTERVALS = {
    "t": lambda sweep: statistics.t_interval(sweep[0]),
    "percentile bootstrap": lambda sweep: bootstrap(sweep[0]),
    "unseen seed at 0 or 1": lambda sweep: statistics.unseen_seed_interval(sweep[0], 0, 1),
    "disbench": lambda sweep: statistics.interval(sweep[0], sweep.ravel()),
    "disbench, one method alone": lambda sweep: statistics.interval(sweep[0], sweep[0]),
}


def welch_p_values(sweep: np.ndarray) -> np.ndarray:
    return np.array([statistics.welch(a, b) for a, b in combinations(sweep, 2)])


TESTS = {
    "Welch": welch_p_values,
    "Welch, Holm": lambda sweep: statistics.holm(welch_p_values(sweep)),
    "disbench": lambda sweep: statistics.pairwise(list(sweep), [1] * len(sweep)),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def coverage() -> None:
    row("Interval", *SHAPES, "Width, bell")
    for name, interval in INTERVALS.items():
        cells, widths = [], []
        for draw, mean in SHAPES.values():
            ends = [np.array([interval(s) for s in draw((TRIALS, METHODS, n))]) for n in SEEDS]
            cells.append(
                " / ".join(
                    f"{100 * np.mean((e[:, 0] <= mean) & (mean <= e[:, 1])):.0f}" for e in ends
                )
            )
            widths.append(" / ".join(f"{np.ptp(e, axis=1).mean():.2f}" for e in ends))
        row(name, *cells, widths[0])


def false_wins() -> None:
    def rate(test: Callable, sweeps: np.ndarray) -> str:
        return f"{100 * np.mean([test(sweep).min() < statistics.ALPHA for sweep in sweeps]):.1f}"

    row("Test", *SHAPES, "half bad, 3 seeds", "Found: one better by 2 sd")
    for name, test in TESTS.items():
        cells = [
            " / ".join(rate(test, draw((TRIALS, METHODS, n))) for n in SEEDS)
            for draw, _ in SHAPES.values()
        ]
        lead = 0.16 * np.eye(METHODS)[0][:, None]
        power = " / ".join(
            rate(test, SHAPES["bell"][0]((TRIALS // 2, METHODS, n)) + lead) for n in SEEDS
        )
        row(name, *cells, rate(test, SHAPES["half bad"][0]((TRIALS, METHODS, 3))), power)
    flaky, mean = SHAPES["a tenth bad"]
    pairs = [np.stack([flaky((TRIALS, n)), RNG.normal(mean, 0.01, (TRIALS, n))], 1) for n in SEEDS]
    print(
        "a tenth bad against a steady method of equal mean:",
        [rate(TESTS["disbench"], p) for p in pairs],
    )


def selection() -> None:
    def other_seeds(scores: np.ndarray) -> np.ndarray:
        return scores[by_other_seeds(scores), range(scores.shape[1])]

    rules = {
        "best mean over all seeds": (lambda s: s[s.mean(1).argmax()], False),
        "other seeds, plain variance": (other_seeds, False),
        "disbench": (other_seeds, True),
    }
    row("Rule", "Mean lead", "Outranks, %", "Is outranked, %", "Coverage, %")
    for name, (choose, inflates) in rules.items():
        results = []
        for n in SEEDS:
            trials = []
            for scores in SHAPES["bell"][0]((2 * TRIALS, 21, n)):
                tuned, single = choose(scores[:20]), scores[20]
                inflation = statistics.selection_inflation(scores[:20], tuned) if inflates else 1
                lead = tuned.mean() - single.mean()
                apart = (
                    statistics.pairwise([tuned, single], [inflation, 1])[0, 1] < statistics.ALPHA
                )
                low, high = statistics.interval(tuned, single, inflation)
                trials.append((lead, apart and lead > 0, apart and lead < 0, low <= 0.4 <= high))
            results.append(np.mean(trials, axis=0))
        leads, *rates = np.transpose(results)
        row(
            name,
            " / ".join(f"{v:+.3f}" for v in leads),
            *(" / ".join(f"{100 * v:.1f}" for v in r) for r in rates),
        )


if __name__ == "__main__":
    for table in (coverage, false_wins, selection):
        table()
        print()
