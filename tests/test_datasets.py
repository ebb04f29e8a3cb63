import numpy as np
import pytest
import torch
from helpers import open_data, plan, write
from scipy.stats import kstest

from disbench import InputError, grid_values
from disbench.bench.core.noise import Noise
from disbench.bench.data.feed import Feed
from disbench.bench.data.opened import OpenDataset
from disbench.datasets._room_geometry import OBJECT, SKY, WALL, surfaces
from disbench.datasets.rooms import Rooms
from disbench.datasets.sprites import Sprites


def test_the_sector_is_uniform_by_area():
    data = open_data("sector")
    x, y = (data.observe(data.scored_rows).numpy() * data.scale + data.offset).T
    assert kstest((x * x + y * y - 1) / 3, "uniform").pvalue > 0.01
    assert np.c_[np.hypot(x, y), np.arctan2(y, x)] == pytest.approx(data.scored_values, abs=1e-5)


@pytest.mark.parametrize(
    "name, orthogonal, additive",
    [
        ("box", True, True),
        ("cylinder", True, True),
        ("scroll", True, False),
        ("skew", False, True),
        ("swirl", False, False),
    ],
)
def test_manifolds_have_the_structure_that_they_claim(name, orthogonal, additive):
    render = open_data(name, dim=3, aspect=2, embed=9).dataset.render
    a, b = torch.rand(2, 1, 3, generator=torch.Generator().manual_seed(0)) * 2 - 1
    grams = [
        j.T @ j for j in (torch.autograd.functional.jacobian(render, u).squeeze() for u in (a, b))
    ]
    assert (torch.allclose(grams[0], grams[1].diag().diag(), atol=1e-5)) is orthogonal
    first = torch.tensor([True, False, False])
    swapped = render(a.where(first, b)) + render(b.where(first, a))
    assert torch.allclose(render(a) + render(b), swapped, atol=1e-5) is additive


def test_the_scale_of_vectors_does_not_reach_the_model():
    small, large = (open_data("cylinder", scale=scale) for scale in (1e-6, 1e6))
    x = small.observe(small.rows)
    torch.testing.assert_close(x, large.observe(large.rows))
    assert torch.linalg.eigvalsh(x.T.cov()).max().item() == pytest.approx(1, abs=0.05)


def test_large_sets_are_scored_on_unseen_rows_and_small_ones_on_all():
    large, small = open_data("sprites"), open_data("hues")
    assert len(large.scored_rows) == 15000 and not set(large.scored_rows) & set(large.training_rows)
    assert sorted(small.scored_rows) == sorted(small.training_rows) == list(range(1000))


@pytest.mark.parametrize("name", ["dsprites_subset.npz", "dsprites_downsampled.npz"])
def test_real_dsprites_opens(real_data, name):
    path = real_data / "dsprites" / name
    data = open_data("dsprites", path=path)
    rows = data.scored_rows[:50]
    assert np.array_equal(data.observe(rows)[:, 0], np.load(path)["imgs"][rows])
    assert np.array_equal(data.scored_values[:50], np.load(path)["latents_classes"][rows])


def test_sprites_overlap_real_dsprites(real_data):
    real = np.load(real_data / "dsprites/dsprites_subset.npz")
    pictures, classes = real["imgs"][:3000] > 0, real["latents_classes"][:3000]
    drawn = Sprites().render(torch.tensor(classes).float())[:, 0].numpy() > 0
    assert np.mean((drawn & pictures).sum((1, 2)) / (drawn | pictures).sum((1, 2))) > 0.99


def test_rooms_resemble_real_frames(real_data):
    frames = np.load(real_data / "frames/shapes3d_frames.npz")
    drawn = Rooms().render(torch.tensor(frames["gif_factors"]).float()).permute(0, 2, 3, 1).numpy()
    assert np.abs(drawn - frames["gif_images"] / 255).mean() < 0.04


def test_sprite_areas():
    values = torch.tensor(grid_values(Sprites().factors())[::97]).float()
    full_size = values[values[:, 1] == 5]
    areas = Sprites().render(full_size).sum((1, 2, 3))
    assert [areas[full_size[:, 0] == s].mean().item() for s in range(3)] == pytest.approx(
        [370, 289, 224], abs=3
    )


@pytest.mark.parametrize(
    "shape, box",
    [(0, (24, 39, 38, 54)), (1, (24, 39, 37, 54)), (2, (24, 39, 35, 52)), (3, (25, 38, 26, 52))],
)
def test_room_geometry(shape, box):
    layers = surfaces(torch.tensor([0.75]), shape, torch.tensor([0.0]))[0]
    rows, columns = layers[OBJECT].nonzero().T
    assert [columns.min(), columns.max(), rows.min(), rows.max()] == pytest.approx(box, abs=1)
    assert layers[SKY, :16].all() and layers[WALL, 18:40, 0].all()


def test_hues_is_a_view_of_rooms():
    hues = open_data("hues")
    vary, fix = ["floor_hue", "wall_hue", "object_hue"], {"scale": 7, "shape": "cube"}
    rooms = open_data("rooms", vary=vary, fix=fix, size=16)
    assert torch.equal(hues.observe(hues.rows), rooms.observe(rooms.rows))
    assert [f.name for f in rooms.factors] == vary
    assert [open_data("hues", span=span).factors[0].kind for span in (1, 0.55)] == [
        "cyclic",
        "ordered",
    ]


def test_narrowing():
    data = open_data("sprites", fix={"shape": "heart", "orientation": 0}, score=["y", "x"], size=32)
    assert data.shape == (1, 32, 32) and len(data.rows) == 6 * 32 * 32
    assert [f.name for f in data.factors] == ["y", "x"] and (data.values[data.rows, 0] == 2).all()
    arc = open_data("sector", fix={"radius": 1.5})
    points = arc.observe(arc.scored_rows).numpy() * arc.scale + arc.offset
    assert np.hypot(*points.T) == pytest.approx(1.5, abs=1e-5)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"vary": ["sacle"]}, "Did you mean 'scale'"),
        ({"fix": {"shape": "star"}}, "Valid: ellipse, heart, square"),
        ({"fix": {"scale": 0.5}}, "from 0 to 5"),
        ({"fix": {"x": 0}, "score": ["x"]}, "constant"),
        ({"fix": {"x": 0}, "vary": ["x"]}, "both"),
        ({"hold_out": {"x": [40, 50]}}, "covers no row"),
        ({"vary": ["shape"]}, "3 rows"),
    ],
)
def test_bad_narrowing(options, message):
    with pytest.raises(InputError, match=message):
        open_data("sprites", **options)


def drawn_factors(data):
    x = Feed(data).batches(Noise([0]), 0, 5000).x[0].double().numpy() * data.scale + data.offset
    axes = data.dataset.render(torch.eye(2)).numpy()
    return x @ axes.T


def test_stress_tests_change_training_and_not_scoring():
    plain = open_data("box")
    correlated = open_data("box", correlate=["u1", "u2"])
    held = open_data("box", hold_out={"u1": [0, 1], "u2": [0, 1]})
    assert abs(np.corrcoef(drawn_factors(plain).T)[0, 1]) < 0.05
    assert np.corrcoef(drawn_factors(correlated).T)[0, 1] > 0.7
    assert not (drawn_factors(held) > 1e-4).all(1).any()
    assert np.array_equal(plain.scored_values, correlated.scored_values)
    assert np.array_equal(plain.scored_values, held.scored_values)


def test_pixel_noise_is_fresh_in_training_and_fixed_in_scoring():
    clean, noisy = open_data("box"), open_data("box", noise=0.1)
    added = [
        Feed(noisy).batches(Noise([0]), s, 4000).x - Feed(clean).batches(Noise([0]), s, 4000).x
        for s in (0, 1)
    ]
    assert added[0].std().item() == pytest.approx(0.1, rel=0.05) and not torch.equal(*added)
    assert torch.equal(*(next(noisy.examples(noisy.scored_rows)) for _ in range(2)))


@pytest.mark.parametrize(
    "count, result, message",
    [
        ("1", "x.double() * uniform[:, :, None, None]", None),
        (None, "x", "must be defined together"),
        ("6 / 2", "x", "nuisance_count.* a whole number"),
        ("1", "x.numpy()", "a torch tensor, not .*ndarray"),
        ("1", "x.permute(0, 2, 3, 1)", "or that with other channels"),
        ("1", "x + uniform[:, :, None, None]", r"with_nuisance\(\) must return pictures within"),
        ("1", "x / 0", "finite numbers"),
        ("1", "x * torch.rand(())", "from `uniform`"),
    ],
)
def test_a_mistaken_nuisance_is_named_before_training(tmp_path, count, result, message):
    plugin = f"""
        import torch
        from disbench.datasets.sprites import Sprites
        class Mine(Sprites):
            {f"def nuisance_count(self, shape): return {count}" if count else ""}
            def with_nuisance(self, x, uniform): return {result}
    """
    write(tmp_path / "datasets/mine.py", plugin)
    if message:
        with pytest.raises(InputError, match=message):
            open_data("mine", tmp_path, vary=["x"])
    else:
        data = open_data("mine", tmp_path, vary=["x"])
        assert next(data.examples(data.rows)).dtype == torch.float32


def test_drawn_scored_rows_are_withheld_unless_training_takes_them():
    drawn = open_data("sprites", size=8, vary=["orientation", "x", "y"], draw_scored=True)
    assert len(drawn.scored_rows) == 15_000 > len(set(drawn.scored_rows))
    assert not set(drawn.scored_rows) & set(drawn.training_rows)
    options = {"size": 8, "vary": ["orientation", "x", "y"], "train_on_scored": True}
    every = open_data("sprites", **options, draw_scored=True)
    assert set(every.training_rows) == set(every.rows)
    assert set(every.scored_rows) & set(drawn.training_rows)


def test_planning_does_not_render_a_large_grid_of_small_pictures(monkeypatch):
    counts, render = [], OpenDataset.render

    def counting(self, values):
        counts.append(len(values))
        return render(self, values)

    monkeypatch.setattr(OpenDataset, "render", counting)
    plan({"datasets": {"sprites": {"size": 8}}, "methods": "ae", "metrics": "mcc"})
    assert 0 < sum(counts) < 20_000
