"""Each objective against a calculation that shares no code with it."""

import math

import numpy as np
import pytest
import torch
from helpers import model, step
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from torch.distributions import Normal, kl_divergence

from disbench.methods._vae import Posterior
from disbench.methods.beta_tcvae import total_correlation
from disbench.methods.tripod import multiinformation

X = torch.randn(8, 6, generator=torch.Generator().manual_seed(0))
PICTURES = torch.rand(4, 1, 16, 16, generator=torch.Generator().manual_seed(0))


def jacobians(function, z):
    """(B, D, K), in reverse mode and one example at a time."""
    jacobian = torch.autograd.functional.jacobian
    return torch.stack(
        [jacobian(lambda row: function(row[None]).flatten(), row) for row in z.detach()]
    )


def gradients(term, module):
    return torch.autograd.grad(
        term, list(module.parameters()), allow_unused=True, retain_graph=True
    )


@pytest.mark.parametrize("batch", [2, 7])
def test_zero_logits_cost_4096_ln_2_at_any_batch_size(batch):
    vae = model("beta_vae", (1, 64, 64))
    for weight in vae.decoder.parameters():
        weight.data.zero_()
    terms = vae(torch.rand(batch, 1, 64, 64), step())
    assert terms["reconstruction"].item() == pytest.approx(4096 * math.log(2))


def test_beta_weighs_the_kl_divergence():
    vae = model("beta_vae", beta=3.0)
    mean, log_variance = vae.encoder(X).chunk(2, 1)
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum(1).mean()
    torch.testing.assert_close(vae(X, step())["kl"], 3 * expected)


@pytest.mark.parametrize("index, capacity", [(0, 0), (50, 3), (200, 6)])
def test_annealed_capacity(index, capacity):
    vae = model("annealed_vae", capacity=6.0, gamma=10.0)
    kl = vae.posterior(X, step(index)).kl.mean().item()
    assert vae(X, step(index))["capacity"].item() == pytest.approx(
        10 * abs(kl - capacity), rel=1e-5
    )


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_total_correlation_of_a_gaussian(correlation):
    rng = np.random.default_rng(0)
    mean = torch.tensor(rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 1500))
    q = Posterior(
        mean,
        torch.full_like(mean, math.log(0.25)),
        mean + 0.5 * torch.tensor(rng.normal(size=mean.shape)),
    )
    expected = -math.log(1 - (correlation / 1.25) ** 2) / 2
    assert total_correlation(q).mean().item() == pytest.approx(expected, abs=0.04)


def test_beta_tcvae_adds_beta_minus_one():
    vae = model("beta_tcvae", beta=6.0)
    expected = 5 * total_correlation(vae.posterior(X, step())).mean()
    torch.testing.assert_close(vae(X, step())["total_correlation"], expected)


@pytest.mark.parametrize("variant, diagonal", [("I", 20), ("II", 2)])
def test_dip_vae(variant, diagonal):
    vae = model("dip_vae", variant=variant, strength=2.0)
    mean, log_variance = (part.detach().numpy() for part in vae.encoder(X).chunk(2, 1))
    matrix = np.cov(mean.T, bias=True) + (variant == "II") * np.diag(np.exp(log_variance).mean(0))
    expected = 4 * (np.triu(matrix, 1) ** 2).sum() + diagonal * ((np.diag(matrix) - 1) ** 2).sum()
    assert vae(X, step())["covariance"].item() == pytest.approx(expected, rel=1e-5)


def test_factor_vae_keeps_its_two_losses_apart():
    vae = model("factor_vae")
    terms = vae(X, step())
    assert all(g is None for g in gradients(terms["discriminator"], vae.encoder))
    assert all(g is None for g in gradients(terms["total_correlation"], vae.discriminator))
    assert all(g.any() for g in gradients(terms["total_correlation"], vae.encoder))


def test_factor_vae_estimates_a_positive_total_correlation():
    vae = model("factor_vae", gamma=1.0, discriminator_lr=3e-3)
    optimizer = vae.optimizers(0.1)[1]
    for index in range(150):
        z = torch.randn(128, 1) + 0.3 * torch.randn(128, 3)
        terms = vae.penalty(Posterior(z, z, z), step(index))
        optimizer.zero_grad()
        terms["discriminator"].mean().backward()
        optimizer.step()
    exact = -np.log(np.linalg.det((np.ones((3, 3)) + 0.09 * np.eye(3)) / 1.09)) / 2
    assert terms["total_correlation"].mean().item() == pytest.approx(exact, abs=0.7)


def test_gdrae_terms():
    gdrae, draws = model("gdrae", s_norm=2.0, ortho=3.0), step()
    draws.normal((8, 3))
    points = draws.uniform((32, 3), -1, 1)
    s = gdrae.singular_values(points)
    rescaled = jacobians(gdrae.decode, points) / s[:, None]
    terms = gdrae(X, step())
    assert set(terms) == {"reconstruction", "bound", "s_norm", "ortho"}
    torch.testing.assert_close(terms["s_norm"], 2 * (s**2).sum() / 32)
    torch.testing.assert_close(
        terms["ortho"], 3 * ((rescaled.mT @ rescaled - torch.eye(3)) ** 2).sum() / 32
    )


@pytest.mark.parametrize(
    "form, index, expected",
    [("norm", 299, 1.5), ("hinge", 0, 0.2), ("staged", 0, 1.5), ("staged", 299, 0.2)],
)
def test_gdrae_bounds(form, index, expected):
    z = torch.tensor([[0.5, -0.9, 1.0], [3.0, -4.0, 0.0], [0.9, 1.2, 0.0]])
    found = model("gdrae", bound_form=form).outside(z, step(index))
    assert found.tolist() == pytest.approx([0, 5, expected])


def test_each_singular_value_depends_on_its_own_latent_alone():
    jacobian = jacobians(model("gdrae").singular_values, X[:, :3])
    assert torch.equal(jacobian != 0, torch.eye(3, dtype=torch.bool).expand(8, 3, 3))


@pytest.mark.parametrize("columns", [2, 3])
def test_sampled_jacobian_sums_are_unbiased(columns):
    torch.manual_seed(0)
    matrix, z = torch.randn(5, 7), torch.randn(1, 5)

    def estimates(rows, columns):
        weights = matrix.clone().requires_grad_()
        jacobian = step().jacobian(
            lambda z: (z @ weights).sin(), z.expand(rows, -1).clone(), columns
        )
        gram = (
            jacobian.columns
            @ jacobian.columns.mT
            / (1 + jacobian.select(z.abs().expand(rows, -1)))[:, None]
        )
        pairs = jacobian.gram_sum((gram - torch.eye(gram.shape[1])) ** 2).mean()
        singles = jacobian.column_sum(jacobian.columns.square().sum(2).log1p()).mean()
        return pairs.item(), singles.item(), torch.autograd.grad(pairs, weights)[0]

    exact, sampled = estimates(1, None), estimates(20000, columns)
    assert sampled[:2] == pytest.approx(exact[:2], rel=0.02)
    assert (sampled[2] - exact[2]).norm() < 0.03 * exact[2].norm()


def test_gdrae_estimator_matches_the_exact_term_on_pictures():
    gdrae = model("gdrae", (1, 16, 16), latents=6)
    point = torch.rand(1, 6)
    s = torch.linspace(0.01, 0.05, 6)[None]
    rescaled = jacobians(gdrae.decode, point)[0] / s
    exact = ((rescaled.T @ rescaled - torch.eye(6)) ** 2).sum().item()
    with torch.no_grad():
        draws = gdrae.non_orthogonality(point.repeat(1000, 1), s.repeat(1000, 1), step())
    assert draws.std() > 0 and abs(draws.mean() - exact) < 4 * draws.std() / 1000**0.5


@pytest.mark.parametrize("shape", [(6,), (3, 16, 16)])
def test_alpha_is_additive_in_data_space(shape):
    def interaction(alpha):
        a, b = 3 * torch.randn(2, 5, 3)
        first = torch.tensor([True, False, False])
        swapped = alpha.decode(a.where(first, b)) + alpha.decode(b.where(first, a))
        return (alpha.decode(a) + alpha.decode(b) - swapped).abs().max()

    additive, dense = model("alpha", shape), model("alpha", shape, additive=False)
    assert interaction(additive) < 1e-5 and interaction(dense) > 1e-3
    sizes = [sum(w.numel() for w in m.parameters()) for m in (additive, dense)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)


def test_alpha_ends_on_plain_eq_4():
    alpha = model("alpha", (1, 16, 16))
    assert alpha(PICTURES, step(0))["overlap"] > 0 and alpha(PICTURES, step(250))["overlap"] == 0


@pytest.mark.parametrize("x", [X, PICTURES], ids=["gaussian", "bernoulli"])
def test_grae_column_norms(x):
    latents = 3 if x.ndim == 2 else 1
    grae = model("grae", tuple(x.shape[1:]), latents, beta=0.5)
    z = grae.encode(x)
    output = grae.decoder(z).detach().requires_grad_()
    (slope,) = torch.autograd.grad(grae.reconstruction(output, x).sum(), output, create_graph=True)
    curvature = torch.autograd.grad(slope.sum(), output)[0].flatten(1)
    norms = (curvature[:, :, None] * jacobians(grae.decoder, z) ** 2).sum(1)
    torch.testing.assert_close(
        grae(x, step())["jacobian"], 0.25 * (1 + norms / 0.5).log().sum(1).mean()
    )


def test_rae_penalises_the_decoders_gradient_in_z():
    rae = model("rae", strength=2.0)
    expected = 2 * (jacobians(rae.decode, rae.encode(X)) ** 2).sum() / 8
    torch.testing.assert_close(rae(X, step())["gradient"], expected)


def test_rae_decays_only_the_decoder():
    rae = model("rae", regularizer="weight_decay", strength=1.0)
    expected = sum((w**2).sum() for name, w in rae.decoder.named_parameters() if "weight" in name)
    torch.testing.assert_close(rae(X, step())["weights"], expected)


def test_rae_spectral_norm_is_one():
    rae = model("rae", regularizer="spectral_norm")
    for _ in range(200):
        rae.decoder(X[:, :3])
    norms = [
        torch.linalg.matrix_norm(layer.weight, 2).item()
        for layer in rae.decoder
        if hasattr(layer, "weight")
    ]
    assert norms == pytest.approx([1, 1, 1], abs=0.01)


def test_rae_samples_from_a_mixture_of_its_codes():
    rae, x = model("rae"), 5 * torch.randn(2000, 6)
    with torch.no_grad():
        rae.fit(x)
        codes, drawn = rae.encode(x), rae.prior(20000)
    torch.testing.assert_close(drawn.mean(0), codes.mean(0), atol=0.02, rtol=0)
    torch.testing.assert_close(drawn.T.cov(), codes.T.cov(), atol=0.02, rtol=0.1)


def test_qlae_rounds_and_passes_gradients_straight_through():
    qlae = model("qlae")
    z = torch.tensor([[0.04, -0.9, 0.3]])
    assert qlae.nearest(z)[0].tolist() == pytest.approx([1 / 18, -0.5, 5 / 18])
    terms = qlae(X, step())
    assert all(g.any() for g in gradients(terms["reconstruction"], qlae.encoder))
    assert all(g is None for g in gradients(terms["quantization"], qlae.encoder))
    decayed, spared = qlae.optimizers(1e-3)[0].param_groups
    assert any(w is qlae.values for w in spared["params"]) and decayed["weight_decay"] == 0.1


def test_tripod_multiinformation():
    z = np.random.default_rng(0).normal(size=(20, 3))
    joint_kernel = multivariate_normal(np.zeros(3), (4 / (5 * 20)) ** (2 / 7))
    gaps = z[:, None] - z
    joint = logsumexp(joint_kernel.logpdf(gaps), 1, b=1 / 20)
    marginals = logsumexp(norm.logpdf(gaps), 1, b=1 / 20).sum(1)
    assert multiinformation(torch.tensor(z)).numpy() == pytest.approx(joint - marginals)


def test_tripod_penalises_only_interaction():
    tripod, z = model("tripod").double(), torch.randn(64, 3).double()
    layer = torch.nn.Linear(3, 3).double()
    tripod.decoder = torch.nn.Sequential(layer, torch.nn.SiLU())
    mixed = tripod.interaction(z, torch.ones(3), step()).median()
    layer.weight.data = torch.eye(3).double()
    assert tripod.interaction(z, torch.ones(3), step()).median() < 1e-6 and mixed > 0.05


def test_gdrae_flow_spectral_term():
    flow, draws = model("gdrae_flow", spectral=1.0), step()
    flow.predictor[-1].bias.data = torch.tensor([1.0, 0.0, -1.0])
    draws.normal((8, 3))
    w = draws.uniform((32, 3), -1, 1)
    s = flow.predictor(w).exp()
    s = s / s.prod(1, keepdim=True) ** (1 / 3)
    largest = torch.linalg.matrix_norm(jacobians(flow.flow, w) / s[:, None], 2)
    assert flow(X, step())["spectral"].item() == pytest.approx(
        2 * (largest.log() ** 2).mean().item(), rel=0.02
    )


@pytest.mark.parametrize("angles", [False, True])
def test_gdrae_plus_terms(angles):
    weights = {"volume": 2.0, "ortho": 3.0, "independence": 5.0, "bound": 7.0}
    plus = model("gdrae_plus", angles=angles, latent_noise=0.0, short_length=0.2, **weights)
    terms, raw = plus(30 * X, step()), plus.encoder(30 * X).detach().numpy()
    z = plus.encode(30 * X).detach()
    columns = jacobians(plus.decode, z).detach().numpy()
    lengths = np.linalg.norm(columns, axis=1)
    softened = columns / (lengths + 0.2)[:, None]
    cosines = softened.transpose(0, 2, 1) @ softened
    places = np.exp(1j * z.numpy()) if angles else z.numpy()
    log_kernels = norm.logpdf(abs(places[:, None] - places), scale=0.5)
    joint = logsumexp(log_kernels.sum(2), 1, b=1 / 8)
    outside = (np.hypot(raw[:, :3], raw[:, 3:]) - 1) ** 2 if angles else (abs(raw) - 1).clip(0)
    expected = {
        "reconstruction": (plus.decode(z) - 30 * X).square().sum(1).mean().item(),
        "bound": 7 * outside.sum(1).mean(),
        "volume": 2 * np.log(np.hypot(1, lengths / 0.2)).sum(1).mean(),
        "ortho": 3 * 2 * (np.triu(cosines, 1) ** 2).sum((1, 2)).mean(),
        "independence": 5 * (joint - logsumexp(log_kernels, 1, b=1 / 8).sum(1)).mean(),
    }
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("index, width", [(0, 0.02), (30, 0.035), (60, 0.05), (299, 0.05)])
def test_gdrae_plus_widens_its_kernels(index, width):
    widening = model("gdrae_plus", kernel_width=0.05, kernel_start=0.4, widening=0.2)
    constant = model("gdrae_plus", kernel_width=width, kernel_start=1.0)
    constant.load_state_dict(widening.state_dict())
    assert widening(X, step(index))["independence"].item() == pytest.approx(
        constant(X, step(index))["independence"].item(), rel=1e-4
    )


@torch.no_grad()
def test_gdrae_plus_cuts_its_circles_where_there_are_no_codes():
    plus = model("gdrae_plus", (2,), latents=1, angles=True)
    plus.encoder, turn = torch.nn.Identity(), torch.linspace(1, 5.5, 50)
    x = torch.stack([turn.cos(), turn.sin()], 1)
    before = plus.decode(plus.encode(x))
    plus.fit(x)
    torch.testing.assert_close(plus.encode(x)[:, 0], turn - 3.25)
    torch.testing.assert_close(plus.decode(plus.encode(x)), before)
    assert plus.prior(1000).abs().max().item() == pytest.approx(2.25, abs=0.02)


def test_ae_ica_unmixes_the_codes_and_leaves_the_reconstructions():
    sources = torch.rand(3000, 2, generator=torch.Generator().manual_seed(0))
    method = model("ae_ica", (2,), latents=2)
    method.encoder, x = torch.nn.Identity(), sources @ torch.tensor([[1.0, 0.6], [0.5, 1.0]])
    with torch.no_grad():
        method.fit(x)
        codes = method.encode(x)
        torch.testing.assert_close(method.decode(codes), method.decoder(x))
    correlations = abs(np.corrcoef(codes.T, sources.T)[:2, 2:])
    assert correlations.max(0).min() > 0.999


@pytest.mark.parametrize("name", ["beta_vae", "ivae"])
def test_posterior_draws_have_the_encoders_mean_and_spread(name):
    torch.manual_seed(0)
    vae, x = model(name, labels=2), torch.randn(1, 6)
    mean, log_variance = vae.encoder(x)[0].chunk(2)
    draws = vae.sample_posterior(x.expand(20_000, -1))
    assert torch.allclose(draws.mean(0), mean, atol=0.03)
    assert torch.allclose(draws.std(0), (log_variance / 2).exp(), rtol=0.03)
