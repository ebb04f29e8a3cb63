"""The simulations behind docs/statistics.md: python studies/procedures.py"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from disbench.bench.leaderboard import statistics
from disbench.bench.leaderboard.selection import by_other_seeds

TRIALS, SEEDS, SPREAD = 2000, (3, 5, 10, 50), 0.08
SETTINGS, SEARCH_SEEDS = 20, 3
RNG = np.random.default_rng(2027)
Draw = Callable[[tuple[int, ...]], np.ndarray]


def bell(shape: tuple[int, ...]) -> np.ndarray:
    return RNG.normal(0.4, SPREAD, shape)


def two_modes(bad_share: float) -> tuple[Draw, float]:
    def draw(shape: tuple[int, ...]) -> np.ndarray:
        return np.where(RNG.random(shape) < bad_share, 0.6, 0.97) + RNG.normal(0, 0.01, shape)

    return draw, 0.97 - 0.37 * bad_share


# Each with its true mean.
SHAPES: dict[str, tuple[Draw, float]] = {
    "Bell-shaped": (bell, 0.4),
    "Skewed": (lambda shape: RNG.beta(8, 1, shape), 8 / 9),
    "Two modes, half bad": two_modes(0.5),
    "Two modes, a tenth bad": two_modes(0.1),
}


def behind(methods: Sequence[np.ndarray], first_inflation: float = 1.0) -> np.ndarray:
    inflations = [first_inflation] + [1.0] * (len(methods) - 1)
    seeds = [
        statistics.Seeds(scores, np.zeros(len(scores), bool), inflation)
        for scores, inflation in zip(methods, inflations, strict=True)
    ]
    return statistics.rank(seeds).behind_leader


def show(title: str, rows: dict[str, list[float]], form: str = ".1%") -> None:
    table = pd.DataFrame(rows, index=[f"{count} seeds" for count in SEEDS]).T
    print(table.rename_axis(title).to_markdown(floatfmt=form), end="\n\n", flush=True)


def coverage(draw: Draw, mean: float, seeds: int) -> float:
    intervals = map(statistics.t_interval, draw((TRIALS, seeds)))
    return np.mean([low <= mean <= high for low, high in intervals])


def false_separations(draw: Draw, methods: int, seeds: int) -> float:
    return np.mean([behind(sweep).any() for sweep in draw((TRIALS, methods, seeds))])


def among_worse(seeds: int) -> float:
    """Ruling out ten methods that are far worse must not expose six equal ones."""
    sweeps = bell((TRIALS, 16, seeds))
    sweeps[:, 6:] -= 50 * SPREAD
    return np.mean([behind(sweep)[:6].any() for sweep in sweeps])


def unlike_shapes(seeds: int) -> float:
    draw, mean = SHAPES["Two modes, a tenth bad"]
    pairs = zip(draw((TRIALS, seeds)), RNG.normal(mean, 0.01, (TRIALS, seeds)), strict=True)
    return np.mean([behind(pair).any() for pair in pairs])


def power(methods: int, seeds: int) -> float:
    """The share of rivals that are found behind a method which is two deviations better."""
    sweeps = bell((TRIALS, methods, seeds))
    sweeps[:, 0] += 2 * SPREAD
    return np.mean([behind(sweep)[1:] for sweep in sweeps])


def selection(rule: str, seeds: int) -> tuple[float, float]:
    """The lead of a method with many equal settings over one with one, and how often they part."""
    outcomes = []
    for scores in bell((TRIALS, SETTINGS + 1, seeds + SEARCH_SEEDS)):
        searched, reported = scores[1:, seeds:], scores[1:, :seeds]
        single = scores[0, :seeds]
        tuned = {
            "`tune: true`": reported[searched.mean(1).argmax()],
            "`select: other_seeds`": reported[by_other_seeds(reported), range(seeds)],
            "`select: best`": reported[reported.mean(1).argmax()],
        }[rule]
        inflation = statistics.selection_inflation(reported, tuned) if "select" in rule else 1.0
        outcomes.append((tuned.mean() - single.mean(), behind([tuned, single], inflation).any()))
    return tuple(np.mean(outcomes, axis=0))


if __name__ == "__main__":
    show("Coverage", {name: [coverage(*shape, n) for n in SEEDS] for name, shape in SHAPES.items()})
    rates = {
        f"{name}, {methods} methods": [false_separations(draw, methods, n) for n in SEEDS]
        for name, (draw, _) in SHAPES.items()
        for methods in (2, 6, 16)
    }
    rates["Six among ten far worse"] = list(map(among_worse, SEEDS))
    rates["Unlike shapes"] = list(map(unlike_shapes, SEEDS))
    show("False separations", rates)
    show("Found", {f"{m} methods": [power(m, n) for n in SEEDS] for m in (2, 6, 16)})
    rules = ("`tune: true`", "`select: other_seeds`", "`select: best`")
    found = {rule: np.transpose([selection(rule, n) for n in SEEDS]) for rule in rules}
    show("Mean lead", {rule: leads for rule, (leads, _) in found.items()}, "+.3f")
    show("False separations", {rule: parted for rule, (_, parted) in found.items()})
