"""`benchmark: NAME`, and the results that ship with it."""

import importlib.util

import pytest
import yaml
from helpers import ROOT, plan, run, write, write_method

from disbench import InputError
from disbench.bench.core.files import digest
from disbench.bench.report.boards import boards, overall_board
from disbench.bench.report.exports import to_markdown
from disbench.bench.report.paper_table import PaperTable
from disbench.bench.report.resolved import resolved_sweep
from disbench.bench.sweep import baselines, reading

# A protocol's digest never changes. To change the protocol, raise its version and add a line.
PROTOCOLS = {
    ("manifolds", 1): "cea4a9aa6a7aa98abb8a951f",
    ("nonlinear_ica", 1): "06948e0595c4a5c0d1eb8238",
    ("pictures", 1): "3ea42757a2b62d2c8083ba3e",
}
TINY = """
version: 1
seeds: [30, 31, 32]
search_seeds: 1
most_settings: 2
datasets: [sector]
metrics: [mcc, active_latents]
rank_by: mcc
train: {steps: 5, engine: plain}
baselines: {beta_vae: {beta: [0.01, 0.1]}, pca: , ica: }
"""


@pytest.mark.parametrize("name", reading.benchmark_names())
def test_shipped_results_are_not_stale(name):
    protocol = yaml.safe_load((reading.BENCHMARKS / f"{name}.yaml").read_text())
    del protocol["baselines"]
    assert digest(protocol) == PROTOCOLS[name, protocol["version"]]
    planned = plan({"benchmark": name})
    current = baselines.by_cell(planned.manifest.benchmark.settings)
    shipped = baselines.read_baselines(baselines.results_file(name))
    assert shipped and current.keys() == shipped.keys(), "run scripts/baselines.py renew"


@pytest.fixture(scope="module")
def tiny_files(tmp_path_factory):
    """A benchmark whose results are shipped by the real script, for two of its three baselines."""
    folder = tmp_path_factory.mktemp("benchmarks")
    write(folder / "tiny.yaml", TINY)
    spec = importlib.util.spec_from_file_location("shipping", ROOT / "scripts/baselines.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BENCHMARKS", folder)
        sweep = write(folder / "own/all.yaml", "{benchmark: tiny, retrain: [beta_vae, pca]}")
        trained = run(sweep, folder / "out")
        script.ship(sweep, folder / "out")
    return folder, trained, script


@pytest.fixture
def tiny(tiny_files, monkeypatch):
    monkeypatch.setattr(reading, "BENCHMARKS", tiny_files[0])
    return tiny_files


def test_only_the_users_method_trains_and_is_ranked_with_the_rest(tiny, tmp_path):
    write_method(tmp_path)
    sweep = write(tmp_path / "s.yaml", "{benchmark: tiny, methods: {mine: {weight: [1, 2]}}}")
    results = run(sweep, tmp_path / "out")
    assert len(list(tmp_path.glob("out/store/runs/*/*.json"))) == 2 + 3
    board, trained = (r.leaderboard.set_index("method") for r in (results, tiny[1]))
    assert board["shipped"].to_dict() == {"mine": False, "beta_vae": True, "pca": True}
    assert board.loc[trained.index, "mcc"].tolist() == pytest.approx(
        trained["mcc"].tolist(), rel=1e-5
    )
    assert board.loc["mine", "selection"] == board.loc["beta_vae", "selection"] == "search seeds"
    assert "not been measured" in plan(sweep).notes[0] and "ica on sector" in plan(sweep).notes[0]
    with pytest.raises(InputError, match=r"retrain: \[pca\]"):
        results.load("sector", "pca", 30)
    again = write(tmp_path / "again.yaml", resolved_sweep(plan(sweep).manifest))
    assert plan(again).manifest.run_keys == plan(sweep).manifest.run_keys


@pytest.mark.parametrize(
    "given, message",
    [
        ({"seeds": 2}, r"seeds: the benchmark fixes it at \[30, 31, 32\]"),
        ({"train": {"steps": 9}}, "steps: the benchmark fixes it at 5"),
        ({"datasets": {"sector": {"noise": 0.1}}}, "datasets: the benchmark fixes it"),
        ({"methods": {"ae": {"steps": 9}}}, "the same `steps`"),
        ({"methods": {"grae": {"beta": [1, 2, 3]}}}, "lets each method try 2"),
        ({"methods": "pca"}, "already has a baseline of this name"),
        ({"methods": {"Beta-VAE": {"use": "ae"}}}, r"already has.*retrain: \[beta_vae\]"),
        ({"datasets": ["box"]}, "some of its own by name: sector"),
        ({"train": {"lr": 0.1}}, "may have its own `lr`"),
        ({"retrain": ["pac"]}, "Did you mean 'pca'"),
    ],
)
def test_unequal_terms_are_refused(tiny, given, message):
    with pytest.raises(InputError, match=message):
        plan({"benchmark": "tiny"} | given)


@pytest.mark.parametrize(
    "given",
    [
        {"seeds": [30, 31, 32], "train": {"steps": 5}, "rank_by": "mcc"},
        {"benchmark": "Tiny", "datasets": "Sector", "retrain": "PCA"},
        {"methods": {"ae": {"datasets": "SECTOR"}}},
    ],
)
def test_the_protocol_may_be_repeated_and_its_names_typed_loosely(tiny, given):
    benchmark = plan({"benchmark": "tiny", "methods": "ae"} | given).manifest.benchmark
    assert benchmark.version == 1 and "beta_vae" in [method.label for method in benchmark.methods]


def test_the_tables_state_every_departure_from_the_defaults(tiny, tmp_path):
    own = {"use": "beta_vae", "beta": 0.5, "lr": 0.02, "restarts": 2, "precision": "fp32"}
    methods = {"own": own, "usual": {"use": "beta_vae", "beta": 0.03}}
    results = run({"benchmark": "tiny", "methods": methods}, tmp_path)
    (board,) = boards(results.manifest, results.tables.leaderboard)
    stated = {method: used for method, _, used in PaperTable(results.manifest, [board]).settings()}
    assert stated.keys() == {"own", "beta_vae"}
    assert stated["own"] == ["beta=0.5, lr=0.02, restarts=2"]
    assert stated["own"][0] in [row[-1].text for row in board.table().rows]


def test_a_changed_protocol_or_network_is_never_mixed_with_shipped_results(tiny, tmp_path):
    changed = plan({"benchmark": "tiny", "retrain": True, "seeds": 2}).manifest
    assert changed.benchmark is None and len(changed.methods) == 3
    write(tmp_path / "networks/mlp.py", (ROOT / "networks/mlp.py").read_text() + "EDITED = 1\n")
    with pytest.raises(InputError, match=r"mlp\.py replaces the network mlp"):
        plan(write(tmp_path / "s.yaml", "{benchmark: tiny, methods: ae}"))
    own_study = plan(write(tmp_path / "s.yaml", "{benchmark: tiny, retrain: true}"))
    assert not own_study.manifest.shipped_runs


def test_a_namesake_of_a_shipped_plug_in_is_passed_over_aloud(tiny, tmp_path):
    own = write(tmp_path / "metrics/mcc.py", "raise SystemExit")
    planned = plan(write(tmp_path / "s.yaml", "{benchmark: tiny, methods: ae}"))
    assert f"The benchmark uses the shipped mcc, and not {own}." in planned.notes


def test_every_view_stars_shipped_results_and_a_count_has_no_better_way(tiny, tmp_path):
    results = run({"benchmark": "tiny", "methods": "ae"}, tmp_path)
    labels = results.figures["sector-scores"].axes[0].get_yticklabels()
    names = {text.get_text(): text.get_fontweight() for text in labels}
    assert names == {"AE": "bold", "PCA*": "normal", "β-VAE*": "normal"}
    table = PaperTable(results.manifest, boards(results.manifest, results.tables.leaderboard))
    header = to_markdown(table).decode().splitlines()[0]
    assert " ".join(header.split()) == "| Method | MCC ↑ | Active latents |"
    overall = overall_board(results.manifest, results.tables.overall, results.leaderboard)
    assert {row[1].text for row in overall.rows} == {"ae", "pca *", "beta_vae *"}
    assert overall.notes[-1].startswith("* These results shipped")


def test_renewing_keeps_only_what_an_edit_left_alone(tiny, monkeypatch):
    folder, _, script = tiny
    path = folder / "tiny.jsonl"
    before = path.read_bytes()
    edited = {
        cell: b.model_copy(update={"made_from": "old"})
        for cell, b in baselines.read_baselines(path).items()
    }
    edited["sector", "beta_vae"].probe = [
        1.1 * number for number in edited["sector", "beta_vae"].probe
    ]
    script.write(path, edited)
    try:
        script.renew("tiny")
        assert [
            method.label for method in plan({"benchmark": "tiny"}).manifest.benchmark.methods
        ] == ["pca"]
    finally:
        path.write_bytes(before)
