import re

import pytest
import torch
from helpers import ROOT, model, plan, run, run_keys, stacking_error, step, write
from hypothesis import given, strategies as st

import disbench
from disbench.bench.checks.small_runs import RandomData
from disbench.networks.locatello import Locatello
from disbench.networks.residual import Residual

EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/networks.md").read_text(), re.DOTALL)[1]
SWEEP = "{seeds: 2, datasets: sector, methods: [beta_vae], metrics: mcc, train: {steps: 5, %s}}"
sides = st.integers(4, 130)


@given(st.sampled_from([1, 3]), sides, sides)
def test_the_convolutions_take_any_picture_and_see_all_of_it(channels, height, width):
    autoencoder = model("ae", (channels, height, width))
    x = torch.rand(2, channels, height, width, requires_grad=True)
    decoded = autoencoder.decode(autoencoder.encode(x))
    decoded.sum().backward()
    assert decoded.shape == x.shape and x.grad.abs().sum((0, 1)).min() > 0


@pytest.mark.parametrize("shape", [(1, 24, 30), (3, 48, 20), (1, 5, 7), (3, 128, 128)])
def test_the_fast_path_matches_the_plain_one_at_any_size(shape):
    assert stacking_error("beta_vae", RandomData(shape), [0], batch_size=2) < 1e-3


def test_pictures_of_any_size_get_convolutions_by_default():
    sweep = {"datasets": {"sprites": {"size": 48}}, "methods": "ae", "metrics": "mcc"}
    assert plan(sweep).manifest.settings[0].train["network"] == "conv"


def test_the_residual_pair_has_its_papers_layers():
    """Counted from the widths, with 3x3 kernels and biases throughout."""

    def conv(inputs, outputs, side=3):
        return (inputs * side**2 + 1) * outputs

    widths = (32, 64, 128, 256)
    blocks = sum(4 * conv(w, w) + 8 * w + conv(w, 2 * w, 2) for w in widths)
    encoder = blocks - conv(32, 32) + conv(3, 32) + conv(3, 32, 1) + 513 * 512 + 1024 + 513 * 12
    doublings = sum(4 * conv(2 * w, 2 * w) + 4 * 257 * 4 * w for w in widths)
    between = conv(512, 256) + conv(256, 128) + conv(128, 64) + conv(64, 3)
    decoder = 512 * 16 + 13 * 256 + 257 * 256 + 1024 + doublings + between
    setup = disbench.Setup((3, 64, 64), 12, Residual(), 0, 0, True, False, 1, 0)
    with torch.device("meta"):
        pair, z = (setup.encoder(), setup.decoder()), torch.zeros(2, 12)
    assert [sum(w.numel() for w in part.parameters()) for part in pair] == [encoder, decoder]
    hidden = [values.shape[1:] for values in setup.network.hidden_layers(pair[1], z)]
    assert hidden == [(256,), (256, 8, 8), (128, 16, 16), (64, 32, 32)]
    assert pair[1](z).shape == (2, 3, 64, 64)


def test_the_manuals_network_trains_plainly_reloads_and_is_part_of_the_key(tmp_path):
    path = write(tmp_path / "networks/normed.py", EXAMPLE)
    assert "FAIL" not in {finding.status for finding in disbench.check(path)}
    sweep = write(tmp_path / "s.yaml", SWEEP % "network: Normed")
    results, keys = run(sweep, tmp_path / "out"), run_keys(sweep)
    assert results.runs[["status", "engine"]].to_numpy().tolist() == [["ok", "plain"]] * 2
    encoder = results.load("sector", "beta_vae", 0).method.encoder
    assert any(isinstance(layer, torch.nn.LayerNorm) for layer in encoder)
    write(path, EXAMPLE.replace("    def encoder", "    stackable = True\n\n    def encoder"))
    assert run_keys(sweep) != keys
    stacked = run(sweep, tmp_path / "out").runs
    assert set(stacked["engine"]) == {"recorded"}
    assert stacked["mcc"].tolist() == pytest.approx(results.runs["mcc"].tolist(), abs=1e-4)


def test_a_projects_own_networks_folder_is_left_alone(tmp_path):
    sweep = write(tmp_path / "s.yaml", SWEEP % "width: 8")
    keys = run_keys(sweep)
    write(tmp_path / "networks/mlp.py", "import torch\nclass Encoder(torch.nn.Module): ...")
    assert run_keys(sweep) == keys


def test_a_network_of_the_wrong_shape_is_named(tmp_path):
    path = write(
        tmp_path / "networks/wrong.py", EXAMPLE.replace("nn.Unflatten(1, setup.shape)", "")
    )
    (finding,) = disbench.check(path)
    assert finding.status == "FAIL" and "decoder() must give (B, *setup.shape)" in finding.message


PICTURES = """
seeds: 1
datasets: {sprites: {size: 8, vary: [x, y]}}
methods: ae
metrics: mcc
train: {network: own, steps: 2, %s}
"""
UNFLATTEN = "nn.Unflatten(1, setup.shape)"


@pytest.mark.parametrize(
    "right, wrong, message",
    [
        (UNFLATTEN, "nn.Unflatten(1, setup.shape[1:])", r"\(2, 1, 8, 8\), not \(2, 8, 8\)"),
        (UNFLATTEN, f"{UNFLATTEN}, nn.Sigmoid()", "must not end in a sigmoid"),
        (UNFLATTEN, f"nn.Tanh(), {UNFLATTEN}", "must not end in a tanh"),
        ("setup.width, outputs))", "setup.width, setup.latents))", r"must give \(B, outputs\)"),
        ("layers(setup.size,", "layers(4096,", "mat1 and mat2"),
        ("def encoder", "def encode", r"Normed must define encoder\(setup, outputs\)"),
    ],
)
def test_a_faulty_network_is_refused_before_anything_trains(tmp_path, right, wrong, message):
    write(tmp_path / "networks/own.py", EXAMPLE.replace(right, wrong))
    with pytest.raises(disbench.InputError, match=f"the network own fails on pictures.*{message}"):
        plan(write(tmp_path / "s.yaml", PICTURES % ""))


def test_a_decoder_may_end_in_a_sigmoid_under_squared_error(tmp_path):
    write(tmp_path / "networks/own.py", EXAMPLE.replace(UNFLATTEN, f"{UNFLATTEN}, nn.Sigmoid()"))
    results = run(write(tmp_path / "s.yaml", PICTURES % "likelihood: gaussian"), tmp_path / "out")
    assert results.runs["status"].tolist() == ["ok"]


def test_a_network_file_that_is_no_plug_in_is_named(tmp_path):
    write(tmp_path / "networks/own.py", "import torch")
    with pytest.raises(disbench.InputError, match=r"own\.py is not a plug-in"):
        plan(write(tmp_path / "s.yaml", PICTURES % ""))


@pytest.mark.parametrize("layer", [torch.nn.BatchNorm1d(3), torch.nn.Dropout()])
def test_a_layer_that_has_no_jacobian_is_explained(layer):
    with pytest.raises(RuntimeError, match="Use GroupNorm or LayerNorm"):
        step().jacobian(layer, torch.rand(4, 3))


def test_reconstruction_refuses_outputs_that_it_would_misread():
    autoencoder, x = model("ae", (1, 8, 8)), torch.rand(4, 1, 8, 8)
    z = autoencoder.encode(x)
    with pytest.raises(ValueError, match="takes logits"):
        autoencoder.reconstruction(autoencoder.decode(z), x)
    with pytest.raises(ValueError, match=r"\(4, 1, 8, 8\), not \(4, 8, 8\)"):
        autoencoder.reconstruction(autoencoder.decoder(z)[:, 0], x)
    assert autoencoder.reconstruction(torch.zeros(1, 8, 8), x).shape == (4,)


OWN_DECODER = """
from torch import nn
from disbench import Method

class Ported(Method):
    def build(self):
        self.encoder = self.setup.encoder()
        self.decoder = nn.Sequential(self.setup.decoder(), nn.Sigmoid())

    def loss(self, x, step):
        return {"error": nn.functional.binary_cross_entropy(self.decoder(self.encoder(x)), x)}
"""


@pytest.mark.parametrize("stackable", [False, True])
def test_a_methods_own_sigmoid_is_never_applied_twice(tmp_path, stackable):
    write(tmp_path / "methods/twice.py", f"{OWN_DECODER}    stackable = {stackable}\n")
    once = "\n    def mean(self, output):\n        return output\n"
    write(tmp_path / "methods/once.py", OWN_DECODER + once)
    sweep = PICTURES.replace("methods: ae", "methods: [twice, once]").replace("own", "conv") % ""
    errors = run(write(tmp_path / "s.yaml", sweep), tmp_path / "out").runs.set_index("method").error
    assert "the decoder ends in a sigmoid" in errors["twice"] and not errors["once"]


def test_loading_names_a_changed_network_and_pictures_out_of_range(tmp_path):
    path = write(tmp_path / "networks/own.py", EXAMPLE)
    results = run(write(tmp_path / "s.yaml", PICTURES % ""), tmp_path / "out")
    with pytest.raises(disbench.InputError, match="these reach 255"):
        results.load("sprites", "ae", 0).encode(torch.full((2, 1, 8, 8), 255.0))
    write(path, EXAMPLE.replace("setup.width", "5"))
    with pytest.raises(disbench.InputError, match="do not fit ae.*or its network"):
        disbench.load(results.runs["run"][0], tmp_path / "out", tmp_path)


def test_the_published_protocol_plans_and_builds_its_sources_layers(tmp_path):
    text = (ROOT / "sweeps/locatello.yaml").read_text()
    stand_in = "  sprites: {train_on_scored: true, draw_scored: true, vary: [orientation, x, y]}\n"
    text = re.sub(r"(?<=datasets:\n).*(?=methods:)", stand_in, text, flags=re.DOTALL)
    settings = plan(write(tmp_path / "s.yaml", text)).manifest.settings
    assert sum(len(setting.seeds) for setting in settings) == 1800
    setup, network = model("ae", (1, 64, 64)).setup, Locatello()
    encoder = network.encoder(setup, 20)
    kernels = [w.shape[-1] for w in encoder.parameters() if w.ndim == 4]
    assert kernels == [4, 4, 2, 2]
    dense, bias = list(network.decoder(setup).parameters())[2:4]
    assert dense.std().item() == pytest.approx((2 / (256 + 1024)) ** 0.5, rel=0.02)
    assert not bias.any()
