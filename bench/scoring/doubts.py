"""What in a sample is likely to be a mistake, although it can be scored."""

import numpy as np

from .metric import Sample

MOST_LISTED = 5


def doubts_about(sample: Sample, rows: np.ndarray | None = None) -> list[str]:
    """`rows` are the places of the sample's rows in the data that it was taken from."""
    doubts = [
        f"the factors {first!r} and {second!r} are identical, up to their units or labels. That "
        "is likely to be a mistake, and no code can then tell them apart."
        for first, second in _twins(sample)
    ]
    if strays := sorted(sample.stray_rows if rows is None else rows[sample.stray_rows]):
        listed = ", ".join(str(row + 1) for row in strays[:MOST_LISTED])
        more = f" and {len(strays) - MOST_LISTED} more" if len(strays) > MOST_LISTED else ""
        doubts.append(
            f"values lie far outside all others in row {listed}{more}. A metric clips them, "
            "unless it has `outliers: keep`."
        )
    return doubts


def _twins(sample: Sample) -> list[tuple[str, str]]:
    first_of: dict[bytes, str] = {}
    twins = []
    for factor, column, discrete in zip(
        sample.factors, sample.values.T, sample.discrete, strict=True
    ):
        _, first_rows, ranks = np.unique(column, return_index=True, return_inverse=True)
        # Classes are named by their first rows, and a continuous factor may run either way.
        patterns = [first_rows[ranks]] if discrete else [ranks, ranks.max() - ranks]
        pattern = min(pattern.tobytes() for pattern in patterns)
        if ranks.any() and (first := first_of.setdefault(pattern, factor.name)) != factor.name:
            twins.append((first, factor.name))
    return twins
