import pytest
import torch

from disbench import Decoder, Metric, Sample
from disbench.bench.plugins.finding import find
from disbench.bench.plugins.loading import load_class


def uniform(count):
    return 2 * torch.rand(count, 2) - 1


def measure(name, function, prior=uniform, offset=0.0):
    torch.manual_seed(0)
    z = uniform(1000)
    decoder = Decoder(function, prior, function(z) + offset, z)
    return load_class(find("metrics", name), Metric)().score(
        Sample(z.numpy(), z.numpy()[:, :0], [], 0, decoder)
    )


def arcs(z):
    return torch.cat([z.sin(), z.cos()], 1)


def sheared(z):
    return z @ torch.tensor([[1.0, 0.0], [0.5, 0.75**0.5]])  # columns 60 degrees apart


def polar(z):
    return (1.5 + z[:, :1] / 2) * torch.cat([z[:, 1:].cos(), z[:, 1:].sin()], 1)


@pytest.mark.parametrize(
    "name, function, expected, tolerance",
    [
        ("non_orthogonality", arcs, 0, 1e-5),
        ("non_orthogonality", polar, 0, 1e-5),
        ("non_orthogonality", sheared, 0.5, 1e-5),
        ("singular_dependence", arcs, 0, 1e-5),
        ("singular_dependence", lambda z: z**3, 0, 1e-5),
        # The lengths are 1/2 and r, with r uniform on [1, 2].
        ("singular_dependence", polar, (1 / 12 / (7 / 3 + 1 / 4)) ** 0.5, 0.03),
        ("non_additivity", arcs, 0, 1e-5),
        ("non_additivity", sheared, 0, 1e-5),
        ("non_additivity", lambda z: z.prod(1, keepdim=True), 1, 0.2),
        ("non_additivity", lambda z: torch.cat([z, z.prod(1, keepdim=True)], 1), 1 / 7, 0.04),
        ("sample_distance", arcs, 1, 0.15),
    ],
)
def test_decoders_with_known_answers(name, function, expected, tolerance):
    assert measure(name, function) == pytest.approx(expected, abs=tolerance)


def test_a_prior_wider_than_the_codes_falls_far_from_the_data():
    assert measure("sample_distance", sheared, prior=lambda count: 3 * uniform(count)) > 10


def test_reconstruction_sums_over_values():
    assert measure("reconstruction", arcs, offset=0.5) == pytest.approx(4 * 0.25)
