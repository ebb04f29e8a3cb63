"""This checkout beside another, such as the last release: times, and the quick start's scores.

python speed/release.py OTHER_CHECKOUT [--repeats 3]
"""

import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import DISBENCH, ROOT, timed

PICTURES = """
seeds: 2
datasets: {sprites: {size: 32}}
methods: [beta_vae, gdrae]
metrics: [mig]
train: {steps: 300}
"""
RUN = ["dataset", "method", "params", "seed"]
SCORES = ["identifiability", "mcc", "mig", "dci_disentanglement"]


def run(checkout: Path, sweep: Path) -> tuple[float, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as out, contextlib.chdir(out):
        options = ["--out", out, "--jobs", 2, "--device", "cpu"]
        seconds = timed(
            *DISBENCH, "run", sweep, *options, cores=2, PYTHONPATH=str(checkout)
        ).seconds
        return seconds, pd.read_csv(next(Path(out).glob("*_runs.csv"))).set_index(RUN)


def compare(name: str, sweep: Path, other: Path, repeats: int) -> pd.DataFrame:
    """Prints the times, and returns how far each run's scores are from the other checkout's."""
    # Alternated, since a shared machine's speed drifts.
    rounds = [[run(checkout, sweep) for checkout in (other, ROOT)] for _ in range(repeats)]
    for label, results in zip(("other", "this"), zip(*rounds, strict=True), strict=True):
        whole = [seconds for seconds, _ in results]
        training = np.median([runs["seconds"].sum() for _, runs in results])
        each = ", ".join(f"{seconds:.1f}" for seconds in whole)
        print(
            f"{name}, {label}: {np.median(whole):.1f} s ({each}), {training:.1f} s of training",
            flush=True,
        )
    (_, theirs), (_, ours) = rounds[0]
    return (ours.filter(SCORES) - theirs.filter(SCORES)).abs()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (pictures := Path(scratch, "pictures.yaml")).write_text(PICTURES)
        # Where it lies, both checkouts would take this one's plug-ins from beside it.
        quick_start = Path(shutil.copy(ROOT / "sweep.yaml", scratch))
        other = options.other.resolve()
        gaps = compare("quick start", quick_start, other, options.repeats)
        print("The largest difference in a run's score:")
        print(gaps.groupby(["dataset", "method"]).max().to_string(float_format="{:.1e}".format))
        # Their defaults on pictures differ, so only the times can be compared.
        compare("pictures", pictures, other, options.repeats)
