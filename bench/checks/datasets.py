"""The contract of a data set."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.dataset import Dataset, Generated, Stored
from ..data.opened import DataSpec, OpenDataset
from ..plugins.options import options_of
from ..plugins.sources import Plugin
from .findings import Finding, require, run_checks
from .options import any_changes, require_effects

ROWS = 64


def check_dataset(plugin: Plugin, cls: type[Dataset], path: Path | None) -> list[Finding]:
    given = {"path": str(path.absolute())} if path else {}
    if (
        issubclass(cls, Stored)
        and not path
        and not (cls.downloads and all(map(Path.exists, cls().files())))
    ):
        return [Finding("opens", "note", "give a data file with --path to check it")]
    usual = cache(lambda: OpenDataset(DataSpec(plugin, given)))

    def examples(data: OpenDataset) -> torch.Tensor:
        return torch.cat(list(data.examples(data.scored_rows[:ROWS])))

    def rendered(values: np.ndarray, **options: Any) -> torch.Tensor:
        dataset = cls(**options)
        assert isinstance(dataset, Generated)
        torch.manual_seed(0)
        return dataset.render(torch.tensor(values, dtype=torch.float32))

    def opens() -> None:
        x = examples(usual())
        require(x.isfinite().all(), "some examples are not finite")
        require(
            not usual().images or 0 <= x.min() <= x.max() <= 1, "pictures must lie within [0, 1]"
        )

    def factors_match_their_values() -> None:
        data = usual()
        names = [factor.name for factor in data.all_factors]
        require(
            len(set(names)) == len(names) == data.values.shape[1],
            "it needs one column and one name for each factor",
        )
        for factor, column in zip(data.all_factors, data.values.T, strict=True):
            require(
                not factor.size or 0 <= column.min() <= column.max() < factor.size,
                f"{factor.name} must lie in 0 .. size - 1",
            )

    def determinism() -> None:
        require(
            torch.equal(examples(OpenDataset(DataSpec(plugin, given))), examples(usual())),
            "two openings differ; use the `rng` given to rows(), or torch's own generator",
        )

    def factors_have_an_effect() -> None:
        values = usual().values[usual().scored_rows[:ROWS]]
        for column, factor in enumerate(usual().all_factors):
            if factor.name in usual().dataset.side_columns():
                continue
            moved = values.copy()
            moved[:, column] = np.roll(values[:, column], 1)
            require(
                not torch.equal(rendered(moved), rendered(values)),
                f"render() ignores {factor.name!r}",
            )

    def options_have_an_effect() -> None:
        def first_rows(**options: Any) -> torch.Tensor:
            rows = cls(**options).rows(np.random.default_rng(0))  # type: ignore[attr-defined]
            return rendered(rows[:: len(rows) // ROWS + 1], **options)

        own = {name: o for name, o in options_of(cls).items() if name not in options_of(Dataset)}
        require_effects(
            own,
            lambda o: any_changes(
                o, o.default, lambda other: not torch.equal(first_rows(**other), first_rows())
            ),
        )

    generated = (
        [factors_have_an_effect, options_have_an_effect] if issubclass(cls, Generated) else []
    )
    return run_checks(plugin, opens, [factors_match_their_values, determinism, *generated])
