"""Small files in each official format."""

import gzip
import hashlib
import io
import os
import pickle
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import numpy as np
import pytest
import torch
from helpers import open_data, write
from PIL import Image
from scipy.io import savemat

import disbench
from disbench import InputError, check
from disbench.bench.cli import main
from disbench.bench.core.noise import Noise
from disbench.bench.data import cache, mapped
from disbench.bench.data.feed import Feed
from disbench.bench.plugins.finding import available
from disbench.datasets.smallnorb import TESTING, TRAINING

RNG = np.random.default_rng(0)
SPRITES = RNG.integers(0, 2, (60, 64, 64), np.uint8)
CLASSES = RNG.integers(0, [1, 3, 6, 40, 32, 32], (60, 6))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def pixels(data):
    return (data.observe(data.rows) * 255).round().byte().permute(0, 2, 3, 1).numpy()


def dsprites_npz(path):
    np.savez_compressed(path, imgs=SPRITES, latents_classes=CLASSES, metadata=np.array(Trap()))
    return path


def small(folder, name, attribute):
    """The shipped reader, expecting a smaller grid."""
    write(
        folder / "datasets/small.py",
        f"""
        from disbench import Factor
        from disbench.datasets.{name.lower()} import {name.replace("_", "")} as Shipped
        class Small(Shipped):
            {attribute}
        """,
    )


def test_dsprites_in_both_formats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.create_dataset("imgs", data=SPRITES, chunks=(20, 2, 4), compression="gzip")
        file["latents/classes"] = CLASSES
    for path in (dsprites_npz(tmp_path / "d.npz"), tmp_path / "d.hdf5"):
        data = open_data("dsprites", path=path)
        assert np.array_equal(pixels(data)[..., 0], SPRITES * 255)
        assert np.array_equal(data.values, CLASSES[:, 1:])
    assert not (tmp_path / "unpickled").exists()
    assert {f.status for f in check(available("datasets", None)["dsprites"], path)} == {"ok"}


def variant(folder, name, **options):
    """Its pictures as (N, H, W, 3), and which pixels the sprite covers."""
    data = open_data(name, path=dsprites_npz(folder / "d.npz"), **options)
    assert data.shape == (3, 64, 64)
    return torch.cat(list(data.examples(data.rows))).permute(0, 2, 3, 1).numpy(), SPRITES == 1


def ramp_painting(path):
    """Red tells the row and green the column, in steps of 1/255."""
    rows, columns = np.mgrid[:100, :80].astype(np.uint8)
    Image.fromarray(np.dstack([rows, columns, 0 * rows])).save(path)
    return path


def test_color_dsprites_gives_each_sprite_one_light_colour(tmp_path):
    pictures, inside = variant(tmp_path, "color_dsprites")
    colours = pictures.max((1, 2))
    assert np.array_equal(pictures, inside[..., None] * colours[:, None, None])
    assert 0.5 <= colours.min() < 0.53 and colours.max() > 0.97


def test_noisy_dsprites_keeps_the_sprite_white(tmp_path):
    pictures, inside = variant(tmp_path, "noisy_dsprites")
    assert (pictures[inside] == 1).all()
    assert np.allclose(np.quantile(pictures[~inside], [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.01)


def test_scream_dsprites_inverts_a_tinted_patch(tmp_path):
    painting = ramp_painting(tmp_path / "p.png")
    pictures, inside = variant(tmp_path, "scream_dsprites", painting=painting)
    backgrounds = np.where(inside[..., None], 1 - pictures, pictures)
    ramps = 2 * 255 * (backgrounds - backgrounds[:, :1, :1])
    assert np.allclose(ramps, np.asarray(Image.open(painting))[:64, :64], atol=1e-3)
    tints = 2 * backgrounds[:, 0, 0, 2]
    assert 0 <= tints.min() < 0.1 and 0.9 < tints.max() <= 1
    painting.write_text("<html>")
    with pytest.raises(InputError, match=r"cannot read the painting .*p\.png"):
        open_data("scream_dsprites", path=tmp_path / "d.npz", painting=painting)


@pytest.mark.parametrize("name", ["color_dsprites", "noisy_dsprites", "scream_dsprites"])
def test_a_nuisance_follows_the_seed_and_step_and_is_fixed_in_scoring(tmp_path, name):
    options = {"path": dsprites_npz(tmp_path / "d.npz"), "size": 16}
    if name == "scream_dsprites":
        options["painting"] = ramp_painting(tmp_path / "p.png")
    data = open_data(name, **options)
    alone = Feed(data).batches(Noise([7]), 3, 200).x[0]
    assert torch.equal(alone, Feed(data).batches(Noise([1, 7]), 3, 200).x[1])
    assert len(alone.flatten(1).unique(dim=0)) == 200 > len(data.rows)
    assert Feed(data, device="meta").batches(Noise([7], "meta"), 3, 8).x.shape == (1, 8, 3, 16, 16)
    split = disbench.dataset(name, **options)
    assert torch.equal(split.scored[:][0], torch.cat(list(data.examples(data.scored_rows))))
    assert not torch.equal(split.training[0][0], split.training[0][0])


@pytest.mark.parametrize("largest_plain", [0, 2**29])
def test_shapes3d(tmp_path, monkeypatch, largest_plain):
    monkeypatch.setattr(mapped, "LARGEST_PLAIN", largest_plain)
    images = RNG.integers(0, 256, (50, 64, 64, 3), np.uint8)
    classes = RNG.integers(0, [10, 10, 10, 8, 4, 15], (50, 6))
    scale, orientation = (
        np.linspace(0.75, 1.25, 8)[classes[:, 3]],
        np.linspace(-30, 30, 15)[classes[:, 5]],
    )
    with h5py.File(path := tmp_path / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=images, chunks=(25, 4, 4, 1), compression="gzip")
        file["labels"] = np.c_[classes[:, :3] / 10, scale, classes[:, 4], orientation]
    data = open_data("shapes3d", path=path)
    assert np.array_equal(pixels(data), images) and np.array_equal(data.values, classes)
    assert all(
        (x == data.observe(data.rows)).flatten(1).all(1).any()
        for x in Feed(data).batches(Noise([0]), 0, 8).x[0]
    )
    halved = images.reshape(50, 32, 2, 32, 2, 3).mean((2, 4))
    assert np.abs(pixels(open_data("shapes3d", path=path, size=32)) - halved).max() <= 0.5
    with pytest.raises(InputError, match="3dshapes.h5.*'imgs'"):
        open_data("dsprites", path=path)


@pytest.mark.parametrize("name", ["MPI3D_Toy", "MPI3D_Realistic", "MPI3D_Real", "MPI3D_Complex"])
def test_mpi3d_takes_its_labels_from_the_row_number(tmp_path, name):
    images = RNG.integers(0, 256, (48, 64, 64, 3), np.uint8)
    np.savez(path := tmp_path / "mpi3d.npz", images=images)
    with pytest.raises(InputError, match=r"mpi3d.npz holds uint8 images of shape \(48"):
        open_data(name.lower(), path=path)
    small(tmp_path, name, "grids = [(2, 2, 1, 1, 1, 3, 4)]")
    data = open_data("small", tmp_path, path=path)
    assert np.array_equal(pixels(data), images) and data.values[31].tolist() == [
        1,
        0,
        0,
        0,
        0,
        1,
        3,
    ]


def test_cars3d_follows_its_list(tmp_path):
    members = {"list.txt": b"car_009_mesh\ncar_002_mesh\n"}
    for number in (2, 9):
        views = np.zeros((128, 128, 3, 24, 4), np.uint8)
        views[:, :, 0], views[:, :, 1], views[:, :, 2] = (
            np.arange(4),
            np.arange(24)[:, None],
            number,
        )
        savemat(file := io.BytesIO(), {"im": views, "mask": views[:, :, 0]})
        members[f"car_{number:03}_mesh.mat"] = file.getvalue()
    with tarfile.open(path := tmp_path / "cars.tar.gz", "w:gz") as archive:
        for name, content in sorted(members.items()):
            info = tarfile.TarInfo(f"data/cars/{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    data = open_data("cars3d", path=path)
    expected = np.c_[data.values[:, :2], np.array([9, 2])[data.values[:, 2]]]
    assert data.shape == (3, 64, 64) and np.array_equal(pixels(data)[:, 9, 9], expected)


def test_smallnorb(tmp_path):
    labels = RNG.integers(0, [5, 10, 9, 18, 6], (40, 5), np.int32)
    for split, rows in ((TRAINING, np.arange(20)), (TESTING, np.arange(20, 40))):
        pairs = np.zeros((20, 2, 96, 96), np.uint8)
        pairs[:, 0] = 200 + rows[:, None, None]
        parts = {
            "dat": pairs,
            "cat": labels[rows, 0],
            "info": labels[rows, 1:] * np.int32([1, 1, 2, 1]),
        }
        for part, array in parts.items():
            magic = 0x1E3D4C55 if part == "dat" else 0x1E3D4C54
            header = np.int32([magic, array.ndim, *array.shape, *[1] * (3 - array.ndim)])
            path = tmp_path / f"smallnorb-{split}-{part}.mat.gz"
            path.write_bytes(gzip.compress(header.tobytes() + array.tobytes()))
    data = open_data("smallnorb", path=tmp_path)
    assert np.array_equal(data.values, labels) and pixels(data)[:, 5, 5, 0].tolist() == list(
        range(200, 240)
    )
    assert data.shape == (1, 64, 64) and "instance" not in [f.name for f in data.factors]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="testing-info.mat.gz is not a whole"):
        open_data("smallnorb", path=tmp_path)


def test_faces3d_loads_weights_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small(
        tmp_path,
        "Faces3D",
        "grid = [Factor('identity', 'categorical', 5), Factor('azimuth', 'ordered', 8)]",
    )
    faces = torch.randint(256, (5, 8, 64, 64)).float()
    torch.save(faces, path := tmp_path / "faces.pth")
    assert np.array_equal(
        pixels(open_data("small", tmp_path, path=path)), faces.view(40, 64, 64, 1)
    )
    path.write_bytes(pickle.dumps(Trap(), protocol=2))
    with pytest.raises(InputError, match="faces.pth is not a plain tensor"):
        open_data("small", tmp_path, path=path)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-200], lambda b: b[:900] + b"\0" * 9 + b[909:], lambda b: b"<html>"]
)
def test_a_damaged_file_is_refused_by_name_and_not_cached(tmp_path, home, damage):
    path = dsprites_npz(tmp_path / "mine.npz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="mine.npz"):
        open_data("dsprites", path=path)
    assert not list(home.glob("converted/*/*"))


def test_conversion_happens_once_and_survives_interruption(tmp_path, home, monkeypatch):
    path, blocks = dsprites_npz(tmp_path / "d.npz"), cache._blocks

    def interrupted(*arguments):
        yield next(blocks(*arguments))[:10]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "_blocks", interrupted)
        open_data("dsprites", path=path)
    first = open_data("dsprites", path=path)
    monkeypatch.setattr(cache, "_blocks", None)
    assert np.array_equal(pixels(first)[..., 0], SPRITES * 255)
    assert open_data("dsprites", path=path, noise=0).identity == first.identity


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.mark.parametrize("has_checksum", [True, False])
def test_download(tmp_path, home, server, capsys, has_checksum):
    served = dsprites_npz(tmp_path / "served/d.npz")
    content = served.read_bytes()
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}" if has_checksum else None
    plugin = f"""
        from disbench import Download
        from disbench.datasets.dsprites import DSprites
        class Local(DSprites):
            downloads = [Download("{server}/d.npz", {checksum!r})]
    """
    write(tmp_path / "datasets/local.py", plugin)
    with pytest.raises(InputError, match="disbench download local"):
        open_data("local", tmp_path)
    download = ["download", "local", "--plugins", str(tmp_path)]
    served.write_bytes(content[:-100])
    assert main(download) == 2 and "d.npz was not kept" in capsys.readouterr().err
    assert not list((home / "downloads").iterdir())
    served.write_bytes(content)
    assert main(download) == 0 and len(open_data("local", tmp_path).rows) == 60
