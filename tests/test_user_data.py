import json

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, command, grid_factors, noisy_code, open_data, plan, write
from PIL import Image

from disbench import InputError, read_table, score
from disbench.bench.cli import main

RNG = np.random.default_rng(0)
PICTURES = RNG.integers(0, 256, (60, 16, 16, 3), np.uint8)
FACTORS = grid_factors((3, 4), 60)
TABLE = pd.DataFrame(
    {"größe": [1.25, -2.5, 3.0], "count": [4, 0, 4], "label": ["a b", "None", "c,d"]}
)
CSV = TABLE.to_csv(index=False)


def all_pixels(data):
    return (data.observe(data.rows) * 255).round().permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize(
    "text, encoding",
    [
        (CSV, "utf-8"),
        (CSV.replace("\n", "\r\n"), "utf-8-sig"),
        (CSV.replace("\n", "\r"), "cp1252"),
        (TABLE.to_csv(index=False, sep="\t"), "utf-16"),
        (TABLE.to_csv(index=False, sep=";", decimal=","), "cp1252"),
        ("sep=;\n" + TABLE.to_csv(index=False, sep=";"), "utf-8"),
        (TABLE.to_csv(), "utf-8"),
        (TABLE.set_axis([7, 3, 9]).to_csv(), "utf-8"),
        (TABLE.reset_index().to_csv(), "utf-8"),
        (TABLE.to_csv(index_label=False), "utf-8"),
        (TABLE.to_csv(index=False, quoting=1), "utf-8"),
        ("My results,,\n,,\n" + CSV + ",,\n\n", "utf-8"),
        (CSV.replace("\n", ",,\n"), "utf-8"),
        (CSV.replace("-2.5", "(2.50)").replace("1.25", "１.２５"), "utf-8"),
        (CSV.replace(",4,", ", 4.0 , "), "utf-8"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
    pd.testing.assert_frame_equal(read_table(path).reset_index(drop=True), TABLE)


@pytest.mark.parametrize(
    "save",
    [
        np.savetxt,
        lambda path, a: np.savetxt(path, a, delimiter=",", header=",".join("abc"[: a.shape[1]])),
        lambda path, a: pd.DataFrame(a).to_csv(path),
        lambda path, a: pd.DataFrame(a).to_csv(path, index=False),
        lambda path, a: pd.DataFrame(a).to_csv(path, header=False),
        lambda path, a: pd.DataFrame(a).to_csv(path, header=False, index=False),
    ],
)
@pytest.mark.parametrize("columns", [1, 3])
def test_arrays_saved_as_text(tmp_path, save, columns):
    array = RNG.normal(size=(20, columns))
    save(tmp_path / "a.csv", array)
    assert np.array_equal(read_table(tmp_path / "a.csv"), array)


@pytest.mark.parametrize(
    "text, message",
    [
        ('a,b\n"1,234",1\n5,2\n', "decimal comma or a thousands"),
        ("a,a\n1.5,2\n", "two columns"),
        ("", "empty"),
        ("a,b\n1.5,2\n1.5,2\n1,2,3\n", "line|length"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(tmp_path / "t.csv", text))


@pytest.mark.parametrize(
    "stray, message", [("Cube", "in several ways"), ("n/a", "numbers, and also 'n/a'")]
)
def test_a_slip_in_a_factor_is_not_taken_for_a_category(stray, message):
    column = [stray] + (["cube", "ball"] if stray == "Cube" else ["1", "2"]) * 300
    with pytest.raises(InputError, match=message):
        score(RNG.normal(size=601), column, "mcc")


def test_the_score_command_reads_every_format(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    factors = grid_factors((3, 4), 600)
    codes = noisy_code(factors, 3, noise=0.3)
    (
        np.save("c.npy", codes),
        np.save("f.npy", factors),
        np.savez("both.npz", codes=codes, factors=factors),
    )
    (
        pd.DataFrame(codes).to_csv("c.csv"),
        pd.DataFrame(factors, columns=["p", "q"]).to_csv("f.csv", sep=";"),
    )
    pd.DataFrame(codes).assign(p=factors[:, 0], q=factors[:, 1]).to_csv("one.csv")
    expected = score(codes, factors, ["mig", "mcc"])
    for files in (
        ["c.npy", "f.npy"],
        ["both.npz"],
        ["c.csv", "f.csv"],
        ["one.csv", "--factor-columns", "p,q"],
    ):
        assert main(["score", *files, "--metrics", "mig", "mcc", "--json"]) == 0
        assert json.loads(capsys.readouterr().out) == expected
    pd.DataFrame(factors).sample(frac=1, random_state=0).to_csv("shuffled.csv")
    np.save("objects.npy", np.array([{}]))
    for files, message in (
        (["c.csv", "shuffled.csv"], "different orders"),
        (["objects.npy"], "never loaded"),
        (["absent.csv"], "absent.csv"),
    ):
        assert main(["score", *files]) == 2 and message in capsys.readouterr().err


def test_scoring_files_does_not_import_torch(tmp_path):
    np.savez(tmp_path / "a.npz", codes=noisy_code(FACTORS), factors=FACTORS)
    write(tmp_path / "torch.py", "raise SystemExit('torch was imported')")
    result = command("score", "a.npz", cwd=tmp_path)
    assert result.returncode == 0 and "identifiability" in result.stdout, result.stderr


@pytest.mark.parametrize(
    "stored",
    [
        PICTURES,
        PICTURES.transpose(0, 3, 1, 2),
        np.asfortranarray(PICTURES),
        PICTURES / 255,
        PICTURES.astype(np.float32),
        PICTURES / 127.5 - 1,
        PICTURES.astype(np.uint16) * 257,
    ],
    ids=["uint8", "channels first", "column major", "0 to 1", "0 to 255", "-1 to 1", "16 bits"],
)
def test_pictures_in_any_layout(tmp_path, stored):
    np.savez(tmp_path / "d.npz", images=stored, factors=FACTORS)
    assert np.array_equal(all_pixels(open_data("arrays", path=tmp_path / "d.npz")), PICTURES)


def test_hdf5_with_its_own_keys_text_labels_and_an_odd_size(tmp_path):
    with h5py.File(path := tmp_path / "d.h5", "w") as file:
        file["train/masks"] = RNG.integers(0, 2, (60, 20, 28), np.uint8)
        file["animal"], file["mass"] = (
            np.array([b"cat", b"dog", b"emu"])[FACTORS[:, 0]],
            RNG.random(60),
        )
    data = open_data("arrays", path=path, x="train/masks", factors=["animal", "mass"])
    assert data.shape == (1, 32, 32) and data.observe(data.rows).mean().item() == pytest.approx(
        0.5, abs=0.02
    )
    assert [(f.kind, f.labels) for f in data.factors] == [
        ("categorical", ("cat", "dog", "emu")),
        ("continuous", ()),
    ]


def test_vectors_in_any_units_reach_the_model_alike(tmp_path):
    x = RNG.normal(size=(60, 3))
    np.savez(tmp_path / "plain.npz", x=x, factors=FACTORS)
    pd.DataFrame(x * [1e-6, 1, 1e3] + [0, 5, 1e9]).assign(p=FACTORS[:, 0], q=FACTORS[:, 1]).to_csv(
        tmp_path / "units.csv"
    )
    plain = open_data("arrays", path=tmp_path / "plain.npz")
    units = open_data(
        "arrays", path=tmp_path / "units.csv", factors=["p", "Q"], kinds={"p": "cyclic"}
    )
    torch.testing.assert_close(plain.observe(plain.rows), units.observe(units.rows))
    assert np.array_equal(units.values, FACTORS) and [f.kind for f in units.factors] == [
        "cyclic",
        "ordered",
    ]


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"data": PICTURES, "more": FACTORS}, "no `x` or `images`"),
        ({"x": PICTURES, "factors": FACTORS[1:]}, "60 examples"),
        ({"x": np.where(FACTORS, 1, np.nan)}, "missing or infinite"),
        ({"x": np.zeros((60, 3, 3, 3))}, "`channels`"),
        ({"x": PICTURES, "factors": FACTORS.astype(object)}, "never loaded"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_data("arrays", path=tmp_path / "d.npz")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my photos é").mkdir()
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{number:03}.png")
    (folder / "._000.png").write_text("a resource fork")
    return folder


def labels(names):
    return pd.DataFrame(
        {"size": FACTORS[:, 0] + 0.5, "file": names, "kind": np.array(list("wxyz"))[FACTORS[:, 1]]}
    )


@pytest.mark.parametrize("spelling", ["{:03}.png", "{}", "C:\\photos\\{:03}.PNG"])
def test_a_folder_is_matched_to_its_table_by_name(folder, spelling):
    labels([spelling.format(n) for n in range(60)])[::-1].to_csv(folder / "labels.csv", index=False)
    data = open_data("arrays", path=folder)
    assert np.array_equal(all_pixels(data), PICTURES) and np.array_equal(
        data.values, FACTORS + [0.5, 0]
    )


def test_a_missing_or_broken_picture_is_named(folder):
    labels([f"{n:03}.png" for n in range(60)]).to_csv(folder / "labels.csv")
    (folder / "007.png").write_bytes((folder / "007.png").read_bytes()[:99])
    with pytest.raises(InputError, match="cannot read the picture .*007.png"):
        open_data("arrays", path=folder)
    (folder / "007.png").unlink()
    with pytest.raises(InputError, match="'007.png', in row 8"):
        open_data("arrays", path=folder)


def test_data_without_factors_gets_only_label_free_metrics(folder):
    sweep = {"datasets": {"arrays": {"path": str(folder)}}, "methods": "pca"}
    assert plan(sweep | {"metrics": "reconstruction"}).manifest.datasets[0].factors == []
    manifest = plan(sweep | {"metrics": ["mig", "reconstruction"]}).manifest
    assert "it needs factors" in manifest.datasets[0].inapplicable["mig"]
    assert manifest.rank_by == "reconstruction"


def test_a_changed_file_changes_the_identity_and_a_moved_one_does_not(folder, tmp_path):
    before = open_data("arrays", path=folder).identity
    moved = folder.rename(tmp_path / "elsewhere")
    assert open_data("arrays", path=moved).identity == before
    Image.fromarray(255 - PICTURES[3]).save(moved / "003.png")
    changed = open_data("arrays", path=moved)
    assert changed.identity != before and np.array_equal(all_pixels(changed)[3], 255 - PICTURES[3])


def test_a_sweep_over_pngs_a_spreadsheet_sprites_and_rooms(folder, tmp_path):
    table = labels([f"{n:03}.png" for n in range(60)])
    table.to_csv(
        folder / "labels.csv",
        index=False,
        sep=";",
        decimal=",",
        encoding="utf-8-sig",
        lineterminator="\r\n",
    )
    sweep = """
        seeds: 1
        datasets:
          photos: {use: arrays, path: ~/my photos é}
          sprites: {size: 16, vary: [x, y]}
          rooms: {size: 16, vary: [scale, orientation]}
        methods: beta_vae
        metrics: mig
        train: {steps: 3}
    """
    write(tmp_path / "s.yaml", sweep)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path))
        patch.chdir(tmp_path)
        assert cli("run", "s.yaml") == 0
    assert pd.read_csv(tmp_path / "results/s_runs.csv")["dataset"].tolist() == [
        "photos",
        "sprites",
        "rooms",
    ]
    assert (tmp_path / "results/s/figures/photos-data.png").exists()
