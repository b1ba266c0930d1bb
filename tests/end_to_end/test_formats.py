"""Files that other libraries write give what those libraries read back."""

import io
import json
import resource
import struct
import subprocess
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy.io import savemat, wavfile

from tests.end_to_end.made_up import frames
from tests.end_to_end.program import BINARY, BUILD, features
from tests.end_to_end.tables import (
    FORECASTING,
    REGRESSION,
    UNTRAINED,
    dataset,
    inspect,
    noise,
    predict,
    save,
)
from tests.end_to_end.test_sources import write

DATA = dataset(input_data_path="data", split_factor=[1])
X = np.random.default_rng(0).normal(size=(6, 3, 24)).astype("float32")
Y = np.arange(6) % 2


def typed_table():
    return pd.DataFrame(
        {
            "when": pd.date_range("2024-01-30 10:00:01", periods=20, freq="90min"),
            "size": np.where(np.arange(20) == 3, np.nan, noise(20)),
            "count": np.arange(20) % 7 * 1000,
            "wet": np.arange(20) % 3 == 0,
            "kind": ['a "b", c', "\u00e9<&", None, "d"] * 5,
            "label": ["u", "v"] * 10,
        }
    )


def write_arff(table, path):
    head = ["% a table", "@RELATION t", '@attribute when date "yyyy-MM-dd HH:mm:ss"']
    head += ["@attribute 'size' REAL", "@attribute count integer", "@attribute wet {True,False}"]
    head += ["@attribute kind string", "@attribute label {u,v}", "@data"]
    rows = [",".join("?" if pd.isna(v) else f"'{v}'" for v in row) for row in table.values]
    path.write_text("\n".join(head + rows))


def write_titled_sheet(table, path):
    with pd.ExcelWriter(path) as book:
        table.to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Measurements, 2024"


WRITERS = {
    "parquet": lambda table, path: table.astype({"kind": "category"}).to_parquet(path),
    "xlsx": write_titled_sheet,
    "arff": write_arff,
    "log": lambda table, path: table.to_csv(path, sep="\t", index=False),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_table_in_any_format_is_its_csv(trainhost, ending):
    keys = save(trainhost, typed_table())
    WRITERS[ending](typed_table(), trainhost.folder / f"t.{ending}")
    other = dataset(input_data_path=f"t.{ending}")
    assert inspect(trainhost, other) | {"duplicates": 0} == inspect(trainhost, keys) | {
        "duplicates": 0
    }
    assert_array_equal(trainhost.samples(other).training.x, trainhost.samples(keys).training.x)


def test_a_workbooks_shared_texts_errors_and_sheets(trainhost):
    book = openpyxl.Workbook()
    book.active.append(["nothing here"])
    sheet = book.create_sheet("data")
    for row in (["x", "y"], [1.5, 1], ["#DIV/0!", 2], [2.5, 3]):
        sheet.append(row)
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(trainhost.folder / "t.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).replace(b'"inlineStr"><is><t>x</t></is>', b'"s"><v>1</v>')
            if name != "xl/sharedStrings.xml":
                new.writestr(name, text)
        rich = "<si><r><t>wi</t></r><r><t>dth</t></r><rPh><t>x</t></rPh></si>"
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t/></si>{rich}</sst>")
    keys = dataset(input_data_path="t.xlsx", split_factor=[1]) | REGRESSION
    column = inspect(trainhost, keys | dataset(sheet="data"))["columns"][0]
    assert (column["name"], column["missing"], column["max"]) == ("width", 1, 2.5)
    assert "did you mean data?" in inspect(trainhost, keys | dataset(sheet="dat"), code=2)


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}])
def test_matlab_vectors_and_matrices_are_tables(trainhost, options):
    for label, variables in (
        ("a", {"u": X[0, 0], "v": X[0, 1], "fs": 100}),
        ("b", {"m": X[1, :2].T}),
    ):
        (trainhost.folder / "data" / label).mkdir(parents=True)
        savemat(trainhost.folder / f"data/{label}/1.mat", variables, **options)
    assert_array_equal(trainhost.samples(DATA).training.x, X[:2, :2])


def test_matlab_samples_with_their_labels(trainhost):
    savemat(trainhost.folder / "d.mat", {"set": {"X": X, "y": np.array(["off", "on"], object)[Y]}})
    data = trainhost.samples(DATA | dataset(input_data_path="d.mat"))
    assert_array_equal(data.training.x, X)
    assert (data.labels, data.training.labels.tolist()) == (["off", "on"], Y.tolist())


def test_the_archives_arff_and_time_stamped_ts_files_hold_whole_series(trainhost):
    def joined(sample, between, form="{1}"):
        return between.join(
            ",".join(form.format(*pair) for pair in enumerate(row)) for row in sample
        )

    head = "@attribute s relational\n@attribute t numeric\n@end s\n@attribute c {0,1}\n@data\n"
    arff = head + "".join(f"'{joined(x, chr(92) + 'n')}',{y}\n" for x, y in zip(X, Y, strict=True))
    stamped = "(2024-01-01 00:{0:02}:00,{1})"
    ts = "@timeStamps true\n@classLabel true 0 1\n@data\n"
    ts += "".join(f"{joined(x, ':', stamped)}:{y}\n" for x, y in zip(X, Y, strict=True))
    for name, text in (("d.arff", arff), ("d.ts", ts)):
        assert_array_equal(trainhost.samples(DATA | save(trainhost, text, name)).training.x, X)
    uneven = save(trainhost, ts.replace("00:23:00", "00:59:00"), "d.ts")
    assert "d.ts:4: the time" in inspect(trainhost, uneven, code=2)


def test_a_tsf_file_is_series_in_long_format(trainhost):
    head = "# Monash\n@attribute series_name string\n@attribute start_timestamp date\n"
    rows = "T1:2020-01-01 00-00-00:1,2,3,4\nT2:2021-03-01 00-00-00:5,6,?,7,8,9\n"
    keys = save(trainhost, f"{head}@frequency monthly\n@data\n{rows}", "d.tsf")
    keys |= FORECASTING | frames(2, hop=1) | dataset(split_factor=[1], max_gap=1.5)
    assert trainhost.samples(keys).training.targets.ravel().tolist() == [3, 4, 9]
    assert inspect(trainhost, keys)["columns"][1]["max"] == "2021-08-01"


def test_keras_names_and_channels_last(trainhost):
    last = X.transpose(0, 2, 1)
    np.savez(
        trainhost.folder / "d.npz", x_train=last[:4], y_train=Y[:4], x_test=last[4:], y_test=Y[4:]
    )
    keys = DATA | dataset(input_data_path="d.npz")
    data = trainhost.samples(keys)
    assert_array_equal(np.r_[data.training.x, data.test.x], X)
    assert len(data.test.x) == 2
    run = trainhost.train(keys | UNTRAINED)
    assert predict(trainhost, run, "d.npz")["true label"].tolist() == Y.tolist()
    np.savez(trainhost.folder / "d.npz", x=last.reshape(6, 4 * 2, 3, 3), y=Y)
    assert trainhost.samples(keys).shape == [3, 8, 3]
    np.savez(trainhost.folder / "d.npz", x=last[:, :8], y=Y)
    assert "dataset.channels_last" in inspect(trainhost, keys, code=2)
    assert trainhost.samples(keys | dataset(channels_last=False)).shape == [8, 3]


def csv_of(sample):
    return pd.DataFrame(sample.T, columns=[*"xyz"]).to_csv(index=False)


def test_edge_impulse_exports(trainhost):
    def acquisition(sample):
        sensors = [{"name": name, "units": "m/s2"} for name in "xyz"]
        return json.dumps(
            {"payload": {"interval_ms": 16, "sensors": sensors, "values": sample.T.tolist()}}
        )

    files = ["training/a.1.json", "training/b.2.json", "testing/b.3.json"]
    write(trainhost, {f"data/{name}": acquisition(x) for name, x in zip(files, X, strict=False)})
    data = trainhost.samples(DATA)
    assert_array_equal(np.r_[data.training.x, data.test.x], X[:3])
    assert (data.labels, data.test.labels.tolist()) == (["a", "b"], [1])
    listed = {"files": [{"path": files[2], "label": {"type": "label", "label": "a"}}]}
    write(trainhost, {"data/info.labels": json.dumps(listed)})
    assert trainhost.samples(DATA).test.labels.tolist() == [0]


def test_labels_and_groups_from_file_names(trainhost):
    names = [f"{digit}_{who}_{take}" for digit in range(3) for who in "uvw" for take in range(2)]
    write(trainhost, {f"data/{name}.csv": f"{i}\n-1\n" for i, name in enumerate(names)})
    keys = dataset(input_data_path="data", label_pattern=r"^(\d)_", group_pattern=r"_(\w+)_")
    data = trainhost.samples(keys | dataset(label_map={"2": None}))
    for split, who in zip((data.training, data.validation, data.test), "uvw", strict=True):
        found = [names[int(x.flat[0])] for x in split.x]
        assert found == [f"{digit}_{who}_{take}" for digit in range(2) for take in range(2)]
        assert split.labels.tolist() == [0, 0, 1, 1]
    write(trainhost, {"data/notes.csv": "1\n"})
    assert "notes.csv" in inspect(trainhost, keys, code=2)
    assert inspect(trainhost, keys | dataset(exclude=["note*"]))["files"] == 18


def test_side_folders_and_odd_folder_names(trainhost):
    classes = ["annotations", "files", "l\udce4uft", "l\udcf6uft"]
    for name, x in zip(classes, X, strict=False):
        side = {"meta/device.csv": "property,value\nbuild,7\nname,x\n", "meta/info.json": "{}"}
        write(
            trainhost,
            {f"data/{name}/run/{k}": v for k, v in (side | {"raw.csv": csv_of(x)}).items()},
        )
    write(trainhost, {"data/files/run/more/raw.csv": csv_of(X[4])})
    (trainhost.folder / "data/files/run").rename(trainhost.folder / "moved")
    (trainhost.folder / "data/files").rmdir()
    (trainhost.folder / "moved").rename(trainhost.folder / "data/others")
    write(trainhost, {"data/files/raw.csv": csv_of(X[5])})
    run = trainhost.train(DATA | UNTRAINED)
    expected = ["annotations", "files", "l\u00e4uft", "l\u00f6uft", "others"]
    assert run.summary["data"]["labels"] == expected
    assert run.summary["data"]["training_samples"] == 6
    printed = trainhost("predict", run.folder, "data").out
    assert len(printed.splitlines()) == 1 + 6


def wav_bytes(samples, rate=8000):
    wavfile.write(file := io.BytesIO(), rate, samples)
    return file.getvalue()


def test_sound_with_a_size_that_counts_its_header_or_is_in_rf64(trainhost):
    samples = (X[0].T * 5000).astype("int16")
    plain = wav_bytes(samples)
    size = len(plain) - 44
    too_large = plain[:40] + struct.pack("<I", size + 44) + plain[44:]
    sizes = b"ds64" + struct.pack("<IQQQI", 28, len(plain) + 28, size, len(samples), 0)
    rf64 = b"RF64\xff\xff\xff\xffWAVE" + sizes + plain[12:40] + b"\xff" * 4 + plain[44:]
    write(trainhost, {"data/a/1.wav": too_large, "data/b/1.wav": rf64})
    assert_array_equal(trainhost.samples(DATA).training.x, [samples.T / 32768] * 2)
    write(trainhost, {"data/a/1.wav": wav_bytes(np.zeros(4000, "int16"))[:2000]})
    assert "1.wav: is cut short" in inspect(trainhost, DATA, code=2)


def picture(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pixels_read(trainhost, files, keys=None):
    write(trainhost, {f"data/{i}/1.png": content for i, content in enumerate(files)})
    return trainhost.samples(DATA | (keys or {})).training.x.transpose(0, 2, 3, 1) * 255


PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), "uint8"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_pictures_are_turned_as_their_exif_says(trainhost, kind):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        image = PHOTO.crop((0, 0, 16, 8) if orientation < 5 else (0, 0, 8, 16))
        files.append(picture(image, kind, exif=exif))
    expected = [ImageOps.exif_transpose(Image.open(io.BytesIO(file))) for file in files]
    assert_allclose(pixels_read(trainhost, files), expected, atol=1e-3)
    assert "8 by 16 pixels" in inspect(trainhost, DATA | dataset(reading="plain"), code=2)


def test_cmyk_and_a_webcams_padding(trainhost):
    inks = np.random.default_rng(1).integers(0, 256, (16, 16, 4), "uint8")
    cmyk = picture(Image.frombytes("CMYK", (16, 16), inks.tobytes()))
    padded = picture(PHOTO)[:-2] + bytes(40) + b"\xff\xd9"
    expected = [Image.open(io.BytesIO(file)).convert("RGB") for file in (cmyk, padded)]
    assert_allclose(pixels_read(trainhost, [cmyk, padded]), expected, atol=1.001)


def test_sixteen_bits_are_kept(trainhost):
    counts = 7700 + np.random.default_rng(0).integers(0, 100, (2, 8, 8)).astype("uint16")
    files = [picture(Image.fromarray(own), "PNG") for own in counts]
    assert_allclose(pixels_read(trainhost, files)[..., 0] * 257, counts, atol=0.01)
    smaller = features(feat_ext_transform=["RESIZE"], image_height=4, image_width=4)
    expected = [Image.fromarray(own.astype("float32")).resize((4, 4)) for own in counts]
    assert_allclose(pixels_read(trainhost, files, smaller)[..., 0] * 257, expected, atol=1.5)
    assert "AUTOCONTRAST" in inspect(
        trainhost, DATA | features(feat_ext_transform=["SOBEL"]), code=2
    )


def write_bomb(path):
    """A small file of a hundred million values, or of a sheet that is nearly all empty."""
    if path.suffix == ".parquet":
        part = pa.table({"x": pa.nulls(10**7, pa.int8())})
        with pq.ParquetWriter(path, part.schema, compression="zstd") as writer:
            for _ in range(10):
                writer.write_table(part)
    elif path.suffix == ".mat":
        savemat(path, {"x": np.ones((2, 2))})
        huge = struct.pack("<2i", 10**4, 10**4)
        path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 2, 2), huge))
    else:
        book = openpyxl.Workbook()
        book.active["XFD1"] = 1
        for row in range(1, 3000):
            book.active.cell(row, 1, 1)
        book.save(path)


@pytest.mark.parametrize("ending", ["parquet", "mat", "xlsx"])
def test_a_file_that_expands_past_the_limit_or_is_damaged_is_refused(trainhost, ending):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        if BUILD.name != "sanitize":  # which reserves terabytes
            resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

    path = trainhost.folder / f"t.{ending}"
    write_bomb(path)
    for content, message in ((path.read_bytes(), "expands to over"), (b"x" * 200, "save it again")):
        path.write_bytes(content)
        done = subprocess.run(
            [BINARY, "inspect", path], capture_output=True, text=True, preexec_fn=cap, check=False
        )
        assert (done.returncode, path.name in done.stderr) == (2, True), done.stderr
        assert message in done.stderr
