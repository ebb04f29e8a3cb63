"""A small sweep that reaches every dependency, with its report. It exits with 1 on any fault."""

import os
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from PIL import Image

import disbench

TRANSFORMER = """
from sklearn.decomposition import TruncatedSVD
from disbench import Transformer

class SVD(Transformer):
    def transformer(self):
        return TruncatedSVD(2)
"""


def datasets(folder: Path) -> dict[str, dict]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(0, 3, 120), "b": rng.choice(["p", "q"], 120)})
    table = table.assign(x=table["a"] + rng.random(120), y=rng.random(120), z=rng.random(120))
    table.to_csv(folder / "t.csv", sep=";", decimal=",")
    table.to_parquet(folder / "t.parquet")
    table.to_excel(folder / "t.xlsx")
    with h5py.File(folder / "t.h5", "w") as file:
        file["x"], file["a"] = table[["x", "y"]], table["a"]
    (folder / "pictures").mkdir()
    for row, (a, b) in enumerate(table[["a", "b"]].to_numpy()):
        picture = Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8))
        picture.save(folder / f"pictures/{row}_{a}_{b}.pgm")
    for name in ("t.csv", "t.parquet", "t.xlsx"):
        assert disbench.dataset("arrays", path=name, factors=["a", "b"]).shape == (3,)
    assert disbench.dataset("arrays", path="t.h5", factors="a").shape == (2,)
    return {"pictures": {"use": "arrays", "path": "pictures", "pattern": "{}_{a:d}_{b}"}}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["DISBENCH_HOME"] = scratch
        Path("methods").mkdir()
        Path("methods/svd.py").write_text(TRANSFORMER)
        sweep = {
            "seeds": 3,
            "datasets": datasets(Path(scratch)),
            "methods": {"beta_vae": {"beta": [0.1, 1]}, "svd": None, "ica": None},
            "metrics": ["identifiability", "dci", "mig", "infomec", "sap", "reconstruction"],
            "train": {"steps": 4, "score_every": 2, "latents": 2, "network": "mlp"},
        }
        results = disbench.run(sweep, jobs=1, quiet=True)
        results.load("pictures", "beta_vae").sample(1)
        print(f"With pandas {pd.__version__} and NumPy {np.__version__}:\n{results}")
        sys.exit(int((results.runs["error"] != "").any()))
