"""Tables, array files and folders in the layouts that real data comes in."""

import io
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, cli, grid_factors, open_data, run, write
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from disbench import InputError, TableFormat, read_table

TABLES = ROOT / "tests/data/tables"
FACTORS = grid_factors((3, 4), 60)
SMOOTH = gaussian_filter(np.random.default_rng(0).random((60, 12, 20)), (0, 2, 2))
PICTURES = (255 * (SMOOTH - SMOOTH.min()) / np.ptp(SMOOTH)).round().astype(np.uint8)
BY_ROWS, BY_COLUMNS = PICTURES.reshape(60, -1), PICTURES.swapaxes(1, 2).reshape(60, -1)


def pixels(data):
    return (data.observe(data.rows)[:, 0] * 255).round().numpy()


@pytest.mark.parametrize(
    "name", ["total_row", "minus_sign", "header_case", "nfd_once", "extra_column"]
)
def test_a_table_as_people_save_it_scores_as_the_clean_one(name, capsys, caplog):
    def scores(name):
        arguments = ["--factor-columns", "shape,size,angle", "--kinds", "size=ordered", "--json"]
        assert cli("score", TABLES / f"{name}.csv", "--metrics", "mig", *arguments) == 0
        return json.loads(capsys.readouterr().out)["mig"]

    assert scores(name) == scores("clean") == pytest.approx(0.81, abs=0.005)
    assert ("left out" in caplog.text) == (name in ("total_row", "extra_column"))


def test_no_row_or_named_column_is_lost_or_split():
    assert list(read_table(TABLES / "leading_factor.csv")) == ["angle", "size"]
    assert read_table(TABLES / "one_column.csv")["dose"][:2].tolist() == [4.03, 6.1]
    with pytest.raises(InputError, match="names that pandas gives.*or a row of values.*header"):
        read_table(TABLES / "no_header.csv")
    assert len(read_table(TABLES / "no_header.csv", TableFormat(header=False))) == 120


@pytest.mark.parametrize("label", ["Gesamt", "", "Total"])
def test_a_row_of_sums_is_left_out_in_any_language(tmp_path, label, caplog):
    table = pd.DataFrame({"kind": list("ab") * 10, "x": np.arange(20) / 4, "y": np.arange(20)})
    path = write(tmp_path / "t.csv", table.to_csv(index=False) + f"{label},47.5,190\n")
    pd.testing.assert_frame_equal(read_table(path), table)
    assert "row 21 is left out" in caplog.text
    write(path, f"kind,x,y\n{label},47.5,190\n" + table.to_csv(index=False, header=False))
    pd.testing.assert_frame_equal(read_table(path), table)
    assert "row 1 is left out" in caplog.text


def test_an_unlabelled_row_of_means_is_left_out_but_the_centre_of_a_grid_is_not(tmp_path):
    table = pd.DataFrame({"x": np.arange(21) / 4, "y": np.arange(21) % 4})
    path = write(tmp_path / "t.csv", table.to_csv(index=False) + "2.5,1.4286\n")
    pd.testing.assert_frame_equal(read_table(path), table)
    write(path, table[:20].to_csv(index=False) + "2.375,1.5\n")
    assert len(read_table(path)) == 21


def test_labels_in_a_first_row_do_not_make_it_a_header(tmp_path):
    assert len(read_table(write(tmp_path / "t.csv", "cube,1.5\nball,2.5\ncube,0.5\n"))) == 3


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T


def save_parquet(path, _):
    pd.DataFrame({"x": list(BY_ROWS), "a": FACTORS[:, 0], "b": FACTORS[:, 1]}).to_parquet(path)


def save_excel(path, _):
    pd.DataFrame(BY_ROWS).add_prefix("p").assign(a=FACTORS[:, 0], b=FACTORS[:, 1]).to_excel(path)


def save_torch(path, arrays):
    torch.save({name: torch.tensor(array) for name, array in arrays.items()}, path)


@pytest.mark.parametrize(
    "name, save, x, factors",
    [
        ("d.mat", savemat, BY_COLUMNS.T, FACTORS.T),
        ("d.mat", savemat, BY_ROWS.T, FACTORS),
        ("d.mat", save_v73, BY_COLUMNS.T, FACTORS.T),
        ("d.mat", save_v73, BY_COLUMNS, FACTORS),
        ("d.pt", save_torch, BY_ROWS, FACTORS),
        ("d.npz", lambda path, arrays: np.savez(path, **arrays), BY_COLUMNS.T, FACTORS),
        ("d.parquet", save_parquet, None, None),
        ("d.xlsx", save_excel, None, None),
    ],
)
def test_flat_pictures_in_any_file_and_order(tmp_path, name, save, x, factors):
    save(tmp_path / name, {"x": x, "factors": factors})
    columns = {"factors": ["a", "b"]} if x is None else {}
    data = open_data("arrays", path=tmp_path / name, shape=[12, 20], **columns)
    assert np.array_equal(pixels(data), PICTURES) and np.array_equal(data.values, FACTORS)


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_matlab_stacks_pictures_along_the_last_axis(tmp_path, save):
    save(tmp_path / "d.mat", {"X": PICTURES.transpose(1, 2, 0), "y": FACTORS[:, :1].T})
    data = open_data("arrays", path=tmp_path / "d.mat", factors="y", keep_aspect=True)
    assert np.array_equal(pixels(data), PICTURES) and data.factors[0].name == "y"


def test_encoded_pictures_in_parquet(tmp_path):
    def encoded(picture):
        Image.fromarray(picture).save(file := io.BytesIO(), "png")
        return {"bytes": file.getvalue(), "path": ""}

    pd.DataFrame({"image": map(encoded, PICTURES), "a": FACTORS[:, 0]}).to_parquet(
        tmp_path / "d.parquet"
    )
    data = open_data("arrays", path=tmp_path / "d.parquet", factors="a", keep_aspect=True)
    assert np.array_equal(pixels(data), PICTURES)


@pytest.mark.parametrize("name", ["d.npz", "d.mat", "d.pt", "d.csv", "d.parquet", "d.h5"])
def test_an_error_page_is_named_as_such(tmp_path, name):
    write(tmp_path / name, "<!DOCTYPE html>\n<html><body>404</body></html>")
    for plugin in ["arrays", "dsprites"] if name == "d.npz" else ["arrays"]:
        with pytest.raises(InputError, match="is a web page"):
            open_data(plugin, path=tmp_path / name)


def test_a_torch_file_never_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"x": Trap()}, tmp_path / "d.pt")
    with pytest.raises(InputError, match="never loaded"):
        open_data("arrays", path=tmp_path / "d.pt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("suffix", [".pgm", ""])
def test_a_folder_with_factors_in_its_names_reaches_a_leaderboard(tmp_path, suffix, caplog):
    for number, picture in enumerate(PICTURES):
        path = (
            tmp_path
            / f"faces/s{number % 6}/A{10 * (number // 12) - 20:+04}_{['sad', 'glad'][number // 6 % 2]}{suffix}"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path, "ppm")
    Image.fromarray(PICTURES[0]).save(tmp_path / "faces/s0/ambient.pgm")
    write(tmp_path / "faces/s0/WS_FTP.LOG", "copied"), write(tmp_path / "faces/log.csv", "a,b\n1,2")
    entry = "{use: arrays, path: faces, pattern: 's{subject:d}/A{azimuth:d}_{mood}" + suffix + "'}"
    sweep = write(
        tmp_path / "s.yaml", f"{{seeds: 1, datasets: {{f: {entry}}}, methods: pca, metrics: mig}}"
    )
    for _ in range(2):  # the second time, from the converted data
        caplog.clear()
        results = run(sweep, tmp_path / "out")
        assert caplog.text.count("1 of the 61 pictures") == 1 and len(results.leaderboard) == 1
    data = open_data("arrays", **results.manifest.datasets[0].options)
    assert [f.name for f in data.factors] == ["subject", "azimuth", "mood"]
    assert set(data.values[:, 1]) == {-20, -10, 0, 10, 20} and data.factors[2].labels == (
        "glad",
        "sad",
    )


def test_names_that_are_equal_only_as_numbers_stay_apart(tmp_path):
    for number, picture in enumerate(PICTURES):
        version, zoom = ["1.1", "1.10", "1.2"][number % 3], ["0.5", "1.25"][number % 2]
        Image.fromarray(picture).save(tmp_path / f"{version}_{zoom}_{number}.png")
    data = open_data("arrays", path=tmp_path, pattern="{version}_{zoom}_{}")
    assert data.factors[0].labels == ("1.1", "1.10", "1.2")
    assert set(data.values[:, 1]) == {0.5, 1.25}


def rows(line, count=20):
    return "".join(line.format(n=n, k=n % 3) + "\n" for n in range(count))


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b,k\n" + rows("{n}.5,7,1{n},{k}"), "3 names and its rows have 4 cells"),
        ("x;k\n" + rows("{n},5;1.{k}00"), "thousands separator"),
        ("x,k,note\n" + 2 * (rows("{n}.5,{k},ok") + '1.5,1,"\n'), "quotation mark in row 21"),
    ],
)
def test_what_would_shift_or_swallow_cells_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(tmp_path / "t.csv", text))


@pytest.mark.parametrize(
    "foot", ["Source: lab", ",200,19\n,10,0.95", "Mittelwert,10,0.95", "Total (n=20),1,1"]
)
def test_what_stands_below_a_table_is_left_out_aloud(tmp_path, foot, caplog):
    table = read_table(write(tmp_path / "t.csv", "kind,x,k\n" + rows("s{k},{n}.5,{k}") + foot))
    assert len(table) == 20 and table["x"].sum() == 200 and "row 21" in caplog.text


def test_a_dot_groups_thousands_only_in_a_column_where_it_can(tmp_path):
    path = write(tmp_path / "t.csv", "a;b;c\n0.125;1,500;1.000\n0.5;2,500;750\n")
    assert read_table(path, TableFormat(decimal=",")).iloc[0].tolist() == [0.125, 1.5, 1000]


def test_columns_that_differ_only_in_case_are_both_kept(tmp_path):
    path = write(tmp_path / "t.csv", "x,t,T\n" + rows("{n}.5,{k},1{n}.25", 40))
    assert open_data("arrays", path=path, factors="t").shape == (2,)
    assert len(open_data("arrays", path=path, factors=["t", "T"]).factors) == 2


def test_twelve_bit_pictures_keep_their_contrast(tmp_path):
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture.astype(np.uint16) * 16).save(tmp_path / f"{number:02}.png")
    assert np.array_equal(pixels(open_data("arrays", path=tmp_path, keep_aspect=True)), PICTURES)
