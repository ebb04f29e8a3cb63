import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, grid_factors, noisy_code, open_data, run
from hypothesis import given, strategies as st
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import mutual_info_score

import disbench
from disbench import InputError, score
from disbench.datasets.moebius import Moebius
from disbench.metrics.dci_es import explicitness
from disbench.metrics.ima_contrast import IMAContrast
from disbench.metrics.infomec import neighbour_information

SCORES = ROOT / "tests/data/scores"
EXPECTED = json.loads((SCORES / "expected.json").read_text())
TOLERANCE = {"mig": 1e-6, "modularity": 1e-6, "irs": 1e-6, "sap": 0.02, "explicitness": 0.02}
MAIN = ["mig", "dci", "mcc", "identifiability"]
SUPERVISED = [
    *MAIN,
    "sap",
    "modularity",
    "explicitness",
    "irs",
    "infomec",
    "downstream",
    "factor_vae_score",
    "beta_vae_score",
]
FACTORS = grid_factors((3, 5, 8))
CODES = noisy_code(FACTORS, 4, noise=0.2, mixing=0.1)
seeds = st.integers(0, 10**6)


@pytest.mark.parametrize("case", EXPECTED)
def test_agrees_with_disentanglement_lib(case):
    arrays = np.load(SCORES / f"{case}.npz")
    found = score(arrays["codes"], arrays["factors"], [*TOLERANCE, "dci"])
    for name, value in EXPECTED[case].items():
        assert found[name] == pytest.approx(value, abs=TOLERANCE.get(name, 0.03)), name


@pytest.mark.parametrize(
    "factors, latents",
    [
        (grid_factors((12, 2), 1500), 3),
        (grid_factors((3, 4, 5), 1500), 2),
        (np.random.default_rng(0).random((1500, 2)), 4),
    ],
    ids=["many-valued and binary", "fewer latents", "continuous"],
)
def test_fast_dci_matches_scikit_learn(factors, latents):
    codes = noisy_code(factors, latents, noise=0.3, mixing=0.2)
    reference = score(codes, factors, {"dci": {"estimator": "reference"}})
    assert score(codes, factors, "dci") == pytest.approx(reference, abs=0.02)


def test_fast_dci_on_tied_codes():
    codes = np.maximum(CODES[:1200], 0)
    codes[:, 0] = codes[:, 0].round(1)
    reference = score(codes, FACTORS[:1200], {"dci": {"estimator": "reference"}})
    assert score(codes, FACTORS[:1200], "dci") == pytest.approx(reference, abs=0.02)


def test_mig_on_forty_values_matches_the_formula():
    factors = grid_factors((40, 6))
    codes = noisy_code(factors, 30)
    bins = [np.digitize(z, np.histogram(z, 20)[1][:-1]) for z in codes.T]
    table = np.sort(
        [[mutual_info_score(f, b) / mutual_info_score(f, f) for b in bins] for f in factors.T]
    )
    assert score(codes, factors, "mig")["mig"] == pytest.approx(
        np.mean(table[:, -1] - table[:, -2])
    )


def test_neighbour_information_matches_scikit_learn():
    expected = [
        mutual_info_classif(CODES[:, :1], f, n_neighbors=10, random_state=0)[0] for f in FACTORS.T
    ]
    assert neighbour_information(CODES[:, 0], FACTORS) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    "factors",
    [FACTORS, np.random.default_rng(0).random((15000, 2))],
    ids=["discrete", "continuous"],
)
def test_a_perfect_code_scores_one(factors):
    assert min(score(factors[:, ::-1] * 2.0, factors, MAIN).values()) > 0.98


def test_the_other_metrics_tell_a_perfect_code_from_noise():
    found = score(FACTORS, FACTORS, SUPERVISED, yardsticks=True)
    for name in (
        "explicitness",
        "irs",
        "factor_vae_score",
        "beta_vae_score",
        "infomec_modularity",
        "infomec_explicitness",
        "infomec_compactness",
        "downstream_1000",
    ):
        assert (
            found[name] > 0.97 and found[f"{name}_ceiling"] > 0.97 and found[f"{name}_chance"] < 0.7
        ), name
    assert found["downstream_10"] < found["downstream_100"]


def test_mig_ceiling_on_dsprites_sizes():
    factors = grid_factors((3, 6, 40, 32, 32), 10000)
    found = score(noisy_code(factors, 10), factors, "mig", yardsticks=True)
    assert found["mig_ceiling"] == pytest.approx(0.896, abs=0.01) and found["mig_chance"] < 0.01


def test_noise_and_constants_score_near_zero():
    names = ["mig", "mcc", "identifiability", "dci_disentanglement"]
    noise = score(np.random.default_rng(5).normal(size=(3000, 4)), FACTORS, MAIN)
    assert max(noise[name] for name in names) < 0.06
    last_bits = np.float32(1) + np.spacing(np.float32(1)) * (FACTORS % 2).astype(np.float32)
    for constant in (np.full((3000, 4), 0.1), last_bits):
        found = score(constant, FACTORS, SUPERVISED)
        assert [found[name] for name in names] == [0] * 4


@given(seeds)
def test_rank_metrics_ignore_permutations_and_monotone_warps(seed):
    rng = np.random.default_rng(seed)
    warped = np.exp(CODES * rng.uniform(0.5, 3, 4) * rng.choice([-1, 1], 4))[:, rng.permutation(4)]
    names = ["mcc", "identifiability"]
    assert score(warped, FACTORS, names) == pytest.approx(score(CODES, FACTORS, names))


@given(seeds)
def test_scale_free_metrics_ignore_units_and_order(seed):
    rng = np.random.default_rng(seed)
    moved = ((CODES + rng.normal(size=4)) * 10.0 ** rng.uniform(-6, 6, 4))[:, rng.permutation(4)]
    names = ["mig", "modularity", "explicitness", "total_correlation"]
    assert score(moved, FACTORS[:, ::-1], names) == pytest.approx(
        score(CODES, FACTORS, names), abs=1e-3
    )


@pytest.mark.parametrize("name", SUPERVISED)
def test_latent_order_and_sorted_rows_do_not_matter(name):
    order = np.lexsort(FACTORS.T)
    tolerance = 0.15 if name == "downstream" else 0.04
    assert score(CODES[order, ::-1], FACTORS[order], name) == pytest.approx(
        score(CODES, FACTORS, name), abs=tolerance
    )


def test_dci_ignores_monotone_warps():
    assert score(np.exp(CODES), FACTORS, "dci") == pytest.approx(
        score(CODES, FACTORS, "dci"), abs=0.005
    )


@given(st.floats(0, 1), st.sampled_from([1, 360, 2 * np.pi]))
def test_a_cyclic_code_may_be_cut_anywhere(seam, period):
    turns = np.random.default_rng(0).random(3000)
    assert (
        score((turns + seam) % 1, turns * period, "identifiability", "cyclic")["identifiability"]
        > 0.995
    )


@given(st.permutations(range(8)), st.sampled_from(["categorical", "cyclic"]))
def test_a_category_may_be_relabelled(labels, kind):
    codes = np.array(labels)[FACTORS[:, 2]]
    assert score(codes, FACTORS[:, 2], "identifiability", [kind])[
        "identifiability"
    ] == pytest.approx(1)


def test_identifiability_of_known_codes():
    u = np.random.default_rng(0).uniform(-1, 1, (6000, 2))

    def identifiability(codes):
        return score(codes, u, "identifiability")["identifiability"]

    assert identifiability(u**3) == pytest.approx(1, abs=1e-4)
    assert identifiability(u[:, :1]) == pytest.approx(0.5, abs=1e-3)
    assert identifiability(u[:, [0, 0]]) == pytest.approx(0.5, abs=0.01)
    assert identifiability(u @ [[1, 1], [1, -1]]) == pytest.approx(0.5, abs=0.03)
    assert identifiability(abs(u)) < 0.01
    assert score(u[:, :1], u, "mcc")["mcc"] == pytest.approx(0.5)


def test_label_free_scores():
    rng = np.random.default_rng(0)
    z = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20000)
    found = score(
        np.c_[z, 1e-3 * rng.normal(size=20000), np.ones(20000)],
        None,
        ["total_correlation", "active_latents"],
    )
    assert found == pytest.approx(
        {"total_correlation": -np.log(1 - 0.64) / 2, "active_latents": 2}, abs=0.02
    )
    u = rng.uniform(-1, 1, (3000, 2))
    same = score(u, None, ["udr", "agreement"], peers=[-np.sinh(u[:, ::-1])])
    turned = score(u, None, ["udr", "agreement"], peers=[u @ [[1, 1], [1, -1]]])
    assert same == pytest.approx({"udr": 0.9, "agreement": 1}, abs=0.01)
    assert turned == pytest.approx({"udr": 0.31, "agreement": 0.5}, abs=0.03)


def test_tensors_and_frames_give_the_same_scores():
    codes = CODES.astype(np.float32)
    expected = score(codes, FACTORS, ["mig", "mcc"])
    assert (
        score(torch.tensor(codes, requires_grad=True), torch.tensor(FACTORS), ["mig", "mcc"])
        == expected
    )
    labelled = (
        pd.DataFrame(FACTORS)
        .assign(**{"name": np.array(list("abc"))[FACTORS[:, 0]]})
        .drop(columns=0)
    )
    assert score(pd.DataFrame(codes), labelled, ["mig", "mcc"]) == pytest.approx(expected)


def test_an_incomplete_grid_is_scored():
    keep = np.random.default_rng(0).random(3000) < 0.3
    assert score(FACTORS[keep], FACTORS[keep], "factor_vae_score")["factor_vae_score"] == 1


@pytest.mark.parametrize(
    "codes, factors, metric, cause",
    [
        (np.where(CODES > 1.5, np.nan, CODES), FACTORS, "mig", "not finite in row"),
        (CODES, FACTORS * [1, 0, 1], "mig", "'1' is constant"),
        (CODES[:, :1], FACTORS, "mig", "compares latents"),
        (CODES, FACTORS[:, :1], "dci", "compares factors"),
        (CODES[:20], FACTORS[:20], "mcc", "at least 50 rows"),
        (CODES.T, FACTORS, "mig", "transposed"),
        (CODES.T, FACTORS.T, "mig", "transposed"),
        (CODES[:, :3].T, FACTORS.T, "mig", "transposed"),
        (CODES[:400], CODES[:400], "factor_vae_score", "hold a factor fixed"),
        (CODES, np.c_[FACTORS, FACTORS[:, 2] // 2], "beta_vae_score", "depend on each other"),
        (CODES, None, "mig", "needs factors"),
        (CODES, FACTORS, "udr", "peers"),
        (CODES, FACTORS, "reconstruction", "decoder"),
        (CODES, FACTORS, "migg", "Did you mean 'mig'"),
    ],
)
def test_bad_input_names_its_cause(codes, factors, metric, cause):
    with pytest.raises(InputError, match=cause):
        score(codes, factors, [metric])


def test_few_rows_warn():
    with pytest.warns(UserWarning, match="only 100 rows"):
        score(CODES[:100], FACTORS[:100], "mig")


ROBUST = [*SUPERVISED, "med", "pearson_mcc", "linear_r2", "total_correlation", "active_latents"]


@pytest.mark.parametrize("in_factors", [False, True])
def test_a_handful_of_stray_rows_moves_no_score(in_factors):
    factors = np.column_stack([FACTORS[:1500, :2], np.random.default_rng(2).random(1500)])
    codes = noisy_code(factors, 4, noise=0.02)
    names = [name for name in ROBUST if name not in ("sap", "downstream", "beta_vae_score")]
    clean = score(codes, factors, names)
    codes[[3, 700, 900]] = [[1e4], [-300], [50]]
    factors[[3, 700], 2] = [1e3, -40] if in_factors else factors[[3, 700], 2]
    with pytest.warns(UserWarning, match="far outside all others.* row 4, 701, 901"):
        assert score(codes, factors, names) == pytest.approx(clean, abs=0.04)
        assert score(codes, factors, {"mig": {"outliers": "keep"}})["mig"] < 0.01


@given(seeds, st.sampled_from(["normal", "uniform", "laplace", "exponential", "poisson"]))
def test_ordinary_codes_are_never_clipped(seed, distribution):
    codes = getattr(np.random.default_rng(seed), distribution)(size=(len(FACTORS), 3)).astype(float)
    assert disbench.Sample(codes, FACTORS[:, :0], []).stray_rows == []


def test_identical_factors_are_named():
    factors = pd.DataFrame({"a": FACTORS[:, 0], "b": FACTORS[:, 1], "again": 7 - 2 * FACTORS[:, 0]})
    with pytest.warns(UserWarning, match="'a' and 'again' are identical"):
        score(CODES, factors, "mig")


def test_the_scores_of_nonlinear_ica_against_their_formulas():
    factors = np.random.default_rng(0).normal(size=(3000, 2))
    turned = factors @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    assert score(turned, factors, ["pearson_mcc", "linear_r2"]) == pytest.approx(
        {"pearson_mcc": 0.8, "linear_r2": 1}, abs=0.02
    )
    assert score(factors**3, factors, "pearson_mcc")["pearson_mcc"] == pytest.approx(
        3 / 15**0.5, abs=0.03
    )
    wide = np.column_stack([FACTORS, FACTORS, FACTORS[:, 0] * 5 + FACTORS[:, 1]]).astype(float)
    # The last latent holds a third of each of two factors, evenly.
    assert score(wide, FACTORS, "med")["med"] == pytest.approx(
        1 - 2 / 9 * np.log(2) / np.log(3), abs=0.03
    )
    assert explicitness(np.array([0, 1, 2]), np.array([1, 0.5, 0])) == 0
    perfect, mixed = (score(codes, factors, "dci_es")["dci_es"] for codes in (factors, turned))
    assert 0.9 < perfect < 1 and mixed < perfect - 0.02


def test_the_ima_contrast_is_that_of_the_columns_angle():
    z = torch.randn(100, 2, generator=torch.Generator().manual_seed(0))
    sheared = torch.tensor([[2.0, 0.0], [0.6, 0.8]])
    for decode, expected in ((lambda z: z @ sheared, -np.log(0.8)), (Moebius(dim=2).render, 0)):
        sample = disbench.Sample(
            z.numpy(), z.numpy()[:, :0], [], decoder=disbench.Decoder(decode, None, z, z)
        )
        assert IMAContrast().score(sample) == pytest.approx(expected, abs=1e-5)


def test_intervention_scores_on_the_sector():
    factors = open_data("sector").scored_values
    names, mixed = (
        ["factor_vae_score", "beta_vae_score"],
        factors / factors.std(0) @ [[1, 1], [1, -1]],
    )
    assert set(score(factors, factors, names).values()) == {1}
    assert max(score(mixed, factors, names).values()) < 0.6


def test_a_rare_class_is_no_stray():
    factors = np.column_stack([np.arange(600) < 8, np.arange(600) % 5]).astype(int)
    codes = factors + 0.01 * np.random.default_rng(0).normal(size=factors.shape)
    assert min(score(codes, factors, ["pearson_mcc", "mig"]).values()) > 0.9
    codes[0] = 1e6
    with pytest.warns(UserWarning, match="far outside all others in row 1\\."):
        assert min(disbench.score(codes, factors, ["pearson_mcc", "mig"]).values()) > 0.9


@pytest.mark.parametrize("name", ["mig", "modularity", "irs"])
def test_most_rows_scores_a_random_subset(name):
    factors = np.repeat(grid_factors((3, 5, 8)), 2, axis=0)
    codes = noisy_code(factors, 4, noise=0.2, mixing=0.1)
    chosen = np.random.default_rng(0).permutation(len(codes))[:1000]
    found = score(codes, factors, {name: {"most_rows": 1000}})[name]
    assert found == pytest.approx(score(codes[chosen], factors[chosen], name)[name])
    assert found != score(codes, factors, name)[name]


def test_without_rescaling_a_small_code_counts_as_collapsed():
    for rescale, expected in {True: 1, False: 0}.items():
        found = score(FACTORS / 1000, FACTORS, {"factor_vae_score": {"rescale": rescale}})
        assert found["factor_vae_score"] == expected


def test_the_bernoulli_loss_at_sampled_codes(tmp_path):
    sweep = {
        "seeds": 1,
        "datasets": {"sprites": {"size": 8, "vary": ["x", "y"]}},
        "methods": {"beta_vae": None, "ae": None},
        "train": {"steps": 2, "network": "mlp", "engine": "plain"},
    }

    def losses(sampled):
        metrics = {"metrics": {"bernoulli_loss": {"sampled": sampled}}}
        return run(sweep | metrics, tmp_path).runs.set_index("method")["bernoulli_loss"]

    at_means, at_draws = losses(False), losses(True)
    assert at_draws["ae"] == pytest.approx(at_means["ae"])
    assert at_draws["beta_vae"] != pytest.approx(at_means["beta_vae"])
