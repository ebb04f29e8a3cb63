"""Stores that released versions wrote. Never regenerate them: add one for each new format."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, run, write

import disbench
from disbench.bench.cli import main
from disbench.bench.store.records import FORMAT
from disbench.bench.store.store import Store

STORES = [ROOT / f"tests/data/store_v{number}" for number in range(1, FORMAT + 1)]
every_format = pytest.mark.parametrize("old", STORES, ids=lambda path: path.name)


@every_format
def test_its_models_encode_and_decode_as_they_did(old):
    for key, expected in json.loads((old / "outputs.json").read_text()).items():
        model = disbench.load(key, old, plugins=old)
        shape = model.run.shape
        codes = model.encode(np.linspace(0, 1, 2 * np.prod(shape)).reshape(2, *shape))
        assert codes.ravel() == pytest.approx(expected["codes"], abs=1e-4), model.run.method
        assert model.decode(codes).ravel()[:8] == pytest.approx(expected["decoded"], abs=1e-4)


@every_format
def test_it_reports_the_same_runs(old, tmp_path):
    shutil.copytree(old / "store", tmp_path / "store")
    assert main(["report", str(tmp_path), "--jobs", "1"]) == 0
    expected = pd.read_csv(old / "old_runs.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "old_runs.csv")[expected.columns], expected
    )
    assert (tmp_path / "old/figures/sector-method_gdrae.png").exists()


def test_a_sweep_of_format_1_is_kept_when_its_name_is_used_again(tmp_path):
    shutil.copytree(STORES[0] / "store", tmp_path / "store")
    run(
        {"name": "old", "seeds": 1, "datasets": "sector", "methods": "pca", "metrics": "mcc"},
        tmp_path,
    )
    assert main(["store", str(tmp_path), "--clean", "--yes"]) == 0
    store, keys = Store(tmp_path), pd.read_csv(STORES[0] / "old_runs.csv")["run"]
    assert {m.name: m.run_keys for m in store.manifests()}["old-0.1.0"] == set(keys)
    before = Store(STORES[0])
    assert [store.run(key) for key in keys] == [before.run(key) for key in keys]
    assert len(list(tmp_path.glob("store/runs/*/*.safetensors"))) == len(keys)


def test_a_users_model_of_format_1_is_said_to_be_unchecked(tmp_path, caplog):
    write(tmp_path / "methods/ae.py", (ROOT / "methods/ae.py").read_text())
    key = pd.read_csv(STORES[0] / "old_runs.csv").set_index("method").loc["ae", "run"]
    disbench.load(key, STORES[0], plugins=tmp_path)
    assert "cannot be checked" in caplog.text
