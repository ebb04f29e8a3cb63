"""The losses of the methods that see pairs or labels, against torch.distributions and loops."""

import math

import pytest
import torch
from helpers import model, step
from torch.distributions import Laplace, Normal, kl_divergence

X = torch.randn(8, 6, generator=torch.Generator().manual_seed(0))


def posterior(method):
    mean, log_variance = method.encoder(X).chunk(2, dim=1)
    return Normal(mean, (log_variance / 2).exp())


def error_at(method, q):
    z = q.mean + q.stddev * step().normal(q.mean.shape)
    return (method.decoder(z) - X).square().sum(1)


@pytest.mark.parametrize("name", ["ada_gvae", "ada_mlvae"])
def test_the_adaptive_vaes_share_the_latents_that_differ_least(name):
    method = model(name, latents=5, beta=2)
    q = posterior(method)
    mean, variance = q.mean.clone(), q.variance.clone()
    for a, b in zip(range(4), range(4, 8), strict=True):
        gaps = kl_divergence(Normal(q.mean[a], q.stddev[a]), Normal(q.mean[b], q.stddev[b]))
        for j in range(5):
            if gaps[j] < (gaps.min() + gaps.max()) / 2:
                (m1, m2), (v1, v2) = q.mean[[a, b], j], q.variance[[a, b], j]
                if name == "ada_gvae":
                    mean[[a, b], j], variance[[a, b], j] = (m1 + m2) / 2, (v1 + v2) / 2
                else:
                    mean[[a, b], j] = (m1 * v2 + m2 * v1) / (v1 + v2)
                    variance[[a, b], j] = 2 * v1 * v2 / (v1 + v2)
    assert 4 <= (mean[:4] == mean[4:]).sum() <= 16
    averaged, terms = Normal(mean, variance.sqrt()), method.loss(X, step())
    torch.testing.assert_close(terms["kl"], 2 * kl_divergence(averaged, Normal(0, 1)).sum(1))
    torch.testing.assert_close(terms["reconstruction"], error_at(method, averaged))


def test_slow_vaes_transition_is_the_integral_that_it_stands_for():
    method = model("slow_vae", beta=3, gamma=2, rate=6)
    q, terms = posterior(method), method(X, step())
    quantiles = Normal(0, 1).icdf((torch.arange(20_000) + 0.5) / 20_000)[:, None, None]
    partners = q.mean.roll(4, dims=0)
    crossed = -Laplace(partners, 1 / 6).log_prob(q.mean + q.stddev * quantiles).mean(0).sum(1)
    expected = (crossed[:4] + crossed[4:]).mean() - q.entropy().sum(1).mean()
    assert terms["transition"].item() == pytest.approx(2 * expected.item(), rel=1e-3)
    torch.testing.assert_close(terms["kl"], 3 * kl_divergence(q, Normal(0, 1)).sum(1).mean())
    torch.testing.assert_close(terms["reconstruction"], 2 * error_at(method, q).mean())


def test_ivaes_prior_depends_on_the_label():
    method, labels = model("ivae", labels=3), torch.arange(8) % 3
    q, terms = posterior(method), method.loss(X, step(labels=labels))
    prior = Normal(0, (method.prior_log_variance(torch.eye(3)[labels]) / 2).exp())
    torch.testing.assert_close(terms["kl"], kl_divergence(q, prior).sum(1))
    torch.testing.assert_close(terms["reconstruction"], error_at(method, q) / 0.02)


@pytest.mark.parametrize("p", [1, 2])
def test_the_contrastive_loss_is_that_of_telling_the_partner_from_the_rest(p):
    method = model("contrastive", p=p, temperature=0.1)
    anchors, partners = method.encoder(X).chunk(2)
    logits = -(torch.cdist(anchors, partners, p=p) ** p) / 0.1
    expected = torch.nn.functional.cross_entropy(logits, torch.arange(4))
    torch.testing.assert_close(sum(method(X, step()).values()), expected)
    assert expected < math.log(4) + 1 and method.sees.noise == ["laplace", "gaussian"][p - 1]


@pytest.mark.parametrize("side, share", [(16, 1 / 16), (32, 1 / 4), (64, 1)])
def test_defaults_follow_the_picture_and_given_values_do_not(side, share):
    shape = (1, side, side)
    assert model("beta_vae", shape).beta == 4 * share and model("beta_vae", shape, beta=4).beta == 4
    assert model("beta_tcvae", shape).reconstruction_weight == 1 / share
    assert model("beta_tcvae", shape, beta=6).reconstruction_weight == 1
