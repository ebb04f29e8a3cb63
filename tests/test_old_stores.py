"""Stores that released versions wrote. Never regenerate them: add one for each new format."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import disbench
from disbench.bench.cli import main

OLD = ROOT / "tests/data/store_v1"


def test_its_models_encode_and_decode_as_they_did():
    for key, expected in json.loads((OLD / "outputs.json").read_text()).items():
        model = disbench.load(key, OLD)
        shape = model.run.shape
        codes = model.encode(np.linspace(0, 1, 2 * np.prod(shape)).reshape(2, *shape))
        assert codes.ravel() == pytest.approx(expected["codes"], abs=1e-4), model.run.method
        assert model.decode(codes).ravel()[:8] == pytest.approx(expected["decoded"], abs=1e-4)


def test_it_reports_the_same_runs(tmp_path):
    shutil.copytree(OLD / "store", tmp_path / "store")
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    expected = pd.read_csv(OLD / "old_runs.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "old_runs.csv")[expected.columns], expected
    )
    assert (tmp_path / "old/figures/sector-method_gdrae.png").exists()
