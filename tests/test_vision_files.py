import json
import struct
import sys
import zlib
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
import torch
from command import pcfs
from PIL import Image

from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.vision import images as images_module
from pcfs_nb.vision.animals import make_animals
from pcfs_nb.vision.heatmaps import load_map
from pcfs_nb.vision.images import ImageFolder
from pcfs_nb.vision.parts import read_parts
from pcfs_nb.vision.pretrained import _find_classes, load_pretrained
from pcfs_nb.vision.results import load_trial

COLUMNS = ["file", "part", "x0", "y0", "x1", "y1"]


@pytest.fixture
def zoo(tmp_path):
    """Faces with and without a nose, saved at two sizes, and a parts file."""
    folder, rows = tmp_path / "zoo", []
    images, _, masks = make_animals(100, random_state=0)
    for i, (image, nose) in enumerate(zip(images, masks["nose"], strict=True)):
        file, scale = f"{'cat' if nose.any() else 'ghost'}/{i}.png", 1 + i % 2
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((image.permute(1, 2, 0) * 255).byte().numpy())
        picture.resize((32 * scale, 32)).save(folder / file)
        if nose.any():
            y, x = np.nonzero(nose)
            rows.append(
                [file, "nose", x.min() * scale, y.min(), (x.max() + 1) * scale, y.max() + 1]
            )
            rows.append([file, "=corner", 0, 0, 4 * scale, 4])
    pd.DataFrame(rows, columns=COLUMNS).to_csv(folder / "parts.csv", index=False)
    return folder


@pytest.fixture
def trial(zoo, tmp_path):
    def run(*flags):
        usual = ["--parts", zoo / "parts.csv", "--target", "cat", "--out", tmp_path / "out"]
        return pcfs("trial", zoo, *usual, "--size", 32, "--epochs", 1, *flags)

    return run


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "I;16"])
def test_every_colour_mode_reads_as_the_same_grey(tmp_path, mode):
    grey = Image.new("L", (9, 5), 102)
    picture = Image.new(mode, (9, 5), 102 * 257) if mode == "I;16" else grey.convert(mode)
    picture.save(tmp_path / "grey.tif")
    torch.testing.assert_close(ImageFolder(tmp_path, size=4)[0], torch.full((3, 4, 4), 0.4))


RAMP = np.linspace(0, 1, 64).reshape(8, 8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dtype", "top", "tags", "white"),
    [
        (np.float32, 1, {}, None),
        (np.float32, 255, {}, None),
        (np.float32, 3000, {}, 3000),
        (np.uint16, 65535, {}, None),
        (np.uint16, 4095, {281: 4095}, None),
        (np.uint16, 4095, {}, 4095),
        (np.int32, 100_000, {}, 100_000),
    ],
)
def test_a_deep_picture_of_known_scale_reads_as_the_plain_one(tmp_path, dtype, top, tags, white):
    Image.fromarray((RAMP * top).astype(dtype)).save(tmp_path / "deep.tif", tiffinfo=tags)
    np.testing.assert_allclose(ImageFolder(tmp_path, size=8, white=white)[0][1], RAMP, atol=0.005)


def write_tiff(path, data, bits, photometric=1):
    """An 8 × 8 grey TIFF of a kind that Pillow reads but does not write."""
    tags = {256: 8, 257: 8, 258: bits, 259: 1, 262: photometric, 273: 8, 278: 8, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    start = struct.pack("<2sHI", b"II", 42, 8 + len(data))
    path.write_bytes(start + data + struct.pack("<H", len(tags)) + entries + bytes(4))


def test_a_tiff_that_declares_12_bits_or_that_zero_is_white_is_believed(tmp_path):
    packed = bytes.fromhex("".join(f"{int(value * 4095):03x}" for value in RAMP.flat))
    write_tiff(tmp_path / "packed.tif", packed, 12)
    write_tiff(tmp_path / "negative.tif", ((1 - RAMP) * 65535).astype("<u2").tobytes(), 16, 0)
    np.testing.assert_allclose(ImageFolder(tmp_path, size=8)[:][:, 0], [RAMP] * 2, atol=0.005)


def write_deep_colour(path, top):
    rows = np.repeat(RAMP * top, 3, axis=1).astype(">u2")
    header, pixels = (
        struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0),
        [b"\0" + r.tobytes() for r in rows],
    )
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(pixels)), b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def test_a_deep_picture_of_unclear_scale_is_named(tmp_path):
    unclear = {
        "12-bit.png": (RAMP * 4095).astype(np.uint16),
        "hounsfield.tif": (RAMP * 3000 - 1000).astype(np.float32),
        "holes.tif": np.where(RAMP > 0.5, np.nan, RAMP).astype(np.float32),
        "radiance.tif": (RAMP * 4).astype(np.float32),
    }
    for name, values in {**unclear, "14-bit.png": (RAMP * 16383).astype(np.uint16)}.items():
        Image.fromarray(values).save(tmp_path / name)
    write_deep_colour(tmp_path / "colour-12.png", 4095)
    write_deep_colour(tmp_path / "colour-16.png", 65535)
    with pytest.warns(PCFSWarning) as caught:
        pictures = ImageFolder(tmp_path, size=8)
    assert set(pictures.skipped) == {*unclear, "colour-12.png"}
    assert "0 to 4095; say which is white" in pictures.skipped["12-bit.png"]
    assert "look dim: 14-bit.png." in str(caught[1].message)
    np.testing.assert_allclose(pictures[1][0], RAMP, atol=0.005)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("raw.tif", "L", {}),
        ("raw.tif", "RGB", {}),
        ("raw.tif", "F", {}),
        ("packed.tif", "RGB", {"compression": "tiff_lzw"}),
        ("photo.jpg", "RGB", {}),
        ("photo.webp", "RGB", {}),
    ],
)
def test_every_orientation_gives_the_upright_picture_and_size(tmp_path, name, mode, options):
    upright, exif, turn = Image.new("L", (40, 80)), Image.Exif(), Image.Transpose
    upright.paste(255, (10, 40, 20, 60))
    undo = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    for code, how in enumerate([*undo, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270], 2):
        exif[0x0112], stored = code, upright.transpose(how).convert(mode)
        stored.save(tmp_path / f"{code}{name}", exif=exif, **options)
    pictures = ImageFolder(tmp_path, size=8)
    assert pictures.original_sizes.tolist() == [[40, 80]] * 7
    for picture in pictures:
        assert (picture[0] > 0.5).nonzero()[[0, -1]].tolist() == [[4, 2], [5, 3]]


def test_files_that_cannot_be_read_are_named_with_the_reason(zoo, monkeypatch):
    Image.effect_noise((60, 60), 50).save(zoo / "cat" / "cut.jpg")
    (zoo / "cat" / "cut.jpg").write_bytes((zoo / "cat" / "cut.jpg").read_bytes()[:900])
    (zoo / "cat" / "notes.txt").write_text("fed at noon")
    (zoo / "cat" / "gone.png").symlink_to("nowhere.png")
    (zoo / "cat" / ".DS_Store").write_text("")
    (zoo / "cat" / "loop").symlink_to(zoo)
    Image.new("1", (101, 100)).save(zoo / "cat" / "huge.png")
    monkeypatch.setattr(images_module, "_MAX_PIXELS", 10_000)
    with pytest.warns(PCFSWarning, match=r"4 file\(s\).*cut.jpg \(damaged.*gone.*huge.png \(over"):
        pictures = ImageFolder(zoo)
    assert len(pictures) == 100 and "not a JPEG" in pictures.skipped["cat/notes.txt"]


def test_a_folder_too_large_to_keep_gives_the_same_pixels(zoo, monkeypatch):
    kept = ImageFolder(zoo, size=16)
    monkeypatch.setattr(images_module, "_CACHE_BYTES", 0)
    streamed = ImageFolder(zoo, size=16)
    assert kept._pixels and not streamed._pixels
    assert streamed.subset([7, 3])[:].equal(kept[[7, 3]])


def test_a_box_follows_its_picture_upright(tmp_path):
    upright, exif = Image.new("L", (40, 80)), Image.Exif()
    upright.paste(255, (10, 40, 20, 60))
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "rex.png", exif=exif)
    pictures = ImageFolder(tmp_path, size=20)
    table = pd.DataFrame([["rex.png", "spot", 10, 40, 20, 60]], columns=COLUMNS)
    assert read_parts(table, pictures, padding=0)["spot"].tolist() == [[[5, 10, 10, 15]]]
    assert read_parts(table, pictures, padding=0.1)["spot"].tolist() == [[[3, 8, 12, 17]]]
    assert (pictures[0][0] > 0.5).nonzero()[[0, -1]].tolist() == [[10, 5], [14, 9]]


def test_a_parts_file_from_a_spreadsheet_reads_like_a_clean_one(zoo):
    pictures, table = ImageFolder(zoo), pd.read_csv(zoo / "parts.csv")
    table[COLUMNS[2:]] += 0.5
    expected = read_parts(table, pictures)
    table["file"] = "C:\\zoo\\" + table["file"].str.replace("/", "\\")
    table.rename(columns=str.upper).to_csv(
        zoo / "saved.csv", sep=";", decimal=",", encoding="utf-16"
    )
    np.testing.assert_equal(read_parts(zoo / "saved.csv", pictures), expected)


def test_a_part_that_no_picture_of_the_trial_has_is_kept_as_missing(zoo):
    pictures, table = ImageFolder(zoo, size=8), pd.read_csv(zoo / "parts.csv")
    table.loc[0, "part"] = "scar"
    others = pictures.subset(pictures.files != table.loc[0, "file"])
    assert np.isnan(read_parts(table, others)["scar"]).all()


def test_boxes_without_a_picture_or_outside_it_are_named(zoo):
    pictures, table = ImageFolder(zoo), pd.read_csv(zoo / "parts.csv")
    file = table.loc[0, "file"]
    table.loc[0, ["x0", "x1"]] = 64, 90
    table.loc[2, "file"] = "cat/lost.png"
    with pytest.warns(PCFSWarning) as caught:
        boxes = read_parts(table, pictures)
    assert "cat/lost.png" in str(caught[0].message) and f"nose of {file}" in str(caught[1].message)
    assert np.isnan(boxes["nose"][pictures.files == file]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="y1"), "Check y1"),
        (lambda table: table.assign(x0="left"), "not a number: nose of cat/"),
        (lambda table: table.assign(x1=1), "not a size"),
        (lambda table: table.assign(part=None), "lack a file or a part"),
        (lambda table: table.assign(x0=0.1, y0=0.1, x1=0.5, y1=0.5), "fractions"),
        (lambda table: table.assign(x0=0.6, y0=0.6, x1=0.2, y1=1.02), "fractions"),
        (lambda table: table.assign(file="rex.jpg"), "No box belongs"),
        (lambda table: table.head(0), "names no picture"),
    ],
)
def test_a_wrong_parts_table_gets_a_clear_error(zoo, change, message):
    with pytest.raises(InputError, match=message):
        read_parts(change(pd.read_csv(zoo / "parts.csv")), ImageFolder(zoo, size=8))


def test_the_command_trains_saves_and_then_reuses_its_network(trial, zoo, tmp_path):
    (zoo / "cat" / "empty.jpg").touch()
    Image.new("RGB", (5, 5)).save(zoo / "loose.png")
    out, report = tmp_path / "out", tmp_path / "report.html"
    done = trial("--epochs", 12, "--report", report)
    assert done.code == 0 and "Test accuracy" in done.out and "placebo" in done.out
    for name in ("cat/empty.jpg", "loose.png"):
        assert name in done.err and name in report.read_text(encoding="utf-8")
    saved = load_trial(out / "trial.json")
    assert saved.to_frame().loc["nose", "pns"] > 0.7 > 0.2 > saved.to_frame().loc["=corner", "pns"]
    assert pd.read_csv(out / "trial.csv")["part"].tolist() == ["nose", "'=corner"]
    for name in ("intervals.png", "examples.png"):
        with Image.open(out / name) as figure:
            assert figure.width > 500

    checkpoint = out / "model.safetensors"
    written = checkpoint.stat().st_mtime_ns
    loaded = json.loads(trial("--model", checkpoint, "--json").out)
    assert loaded["format_version"] == 1 and checkpoint.stat().st_mtime_ns == written
    assert loaded["pictures"] == saved.intact.index.tolist()  # none that it was trained on
    assert loaded["parts"] == saved.to_dict()["parts"]
    assert "trained at size 32" in trial("--model", checkpoint, "--size", 64).err

    usual = ["--target", "cat", "--out", out, "--size", 32, "--epochs", 12]
    assert "stood out" in pcfs("trial", zoo, *usual, "--grid", 3).out
    result = load_map(out / "map.json")
    assert checkpoint.stat().st_mtime_ns == written and result.intact.equals(saved.intact)
    assert result.pns[1, 1] + result.pns[2, 1] > result.pns.sum() / 2  # the cells of the nose


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "Cats"], "Did you mean 'cat'"),
        (["--target", "ghost"], "No box belongs"),
        (["--parts", "absent.csv"], "absent.csv does not exist"),
        (["--fill", "paint"], "Unknown fill"),
        (["--fill", "128"], "from 0 to 1"),
        (["--padding", "4"], "share of the side"),
        (["--size", "9999"], "to 2048"),
        (["--device", "cuda:99"], "not available"),
        (["--model", "absent.safetensors"], "no checkpoint"),
    ],
)
def test_the_command_refuses_a_mistake_before_training(trial, tmp_path, flags, message):
    done = trial(*flags)
    assert done.code == 1 and message in done.err and not done.out
    assert not list(tmp_path.glob("out/*"))


def test_the_command_replaces_no_input(trial, zoo, tmp_path):
    (tmp_path / "out").mkdir()
    parts = (zoo / "parts.csv").rename(tmp_path / "out" / "trial.csv")
    assert "is an input" in trial("--parts", parts).err
    for flag, path in [("--out", zoo / "results"), ("--report", zoo / "cat/report.html")]:
        assert "among the pictures" in trial("--parts", parts, flag, path).err


def test_the_command_runs_on_the_real_animals(data_dir, tmp_path):
    for kind, count in [("dog", 30), ("cat", 20)]:
        (tmp_path / "animals" / kind).mkdir(parents=True)
        for file in sorted((data_dir / "animals" / kind).iterdir())[:count]:
            (tmp_path / "animals" / kind / file.name).symlink_to(file)
    flags = ["--parts", data_dir / "animals" / "parts.csv", "--target", "dog", "--epochs", 1]
    done = pcfs("trial", tmp_path / "animals", *flags, "--out", tmp_path / "out", "--json")
    rows = json.loads(done.out)["parts"]
    assert [(row["part"], row["n"]) for row in rows] == [("nose", 6), ("eyes", 6), ("mouth", 6)]
    assert "2970 picture(s) that the folder lacks" in done.err


def test_a_class_that_a_pretrained_model_lacks_gets_suggestions():
    with pytest.raises(InputError, match="include tiger cat, egyptian cat"):
        _find_classes(["tiger cat", "catamaran", "Egyptian cat"], "cat")


def test_a_pretrained_model_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pcfs_nb\[pretrained\]"):
        load_pretrained("microsoft/resnet-50")


def test_a_pretrained_model_loads_from_a_folder_and_standardises_its_input(trial, tmp_path):
    transformers = pytest.importorskip("transformers")
    folder, labels = tmp_path / "net", {0: "ghost", 1: "cat, tabby"}
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8], depths=[1], id2label=labels
    )
    network = transformers.ResNetForImageClassification(config).eval()
    network.save_pretrained(folder)
    with pytest.raises(InputError, match="Cannot load"):
        load_pretrained(folder)
    preparation = {"size": 40, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(preparation))

    standardised = torch.tensor([0.6, 0.4, 0.2]).reshape(1, 3, 1, 1).expand(1, 3, 40, 40)
    scores = load_pretrained(folder)(torch.full((1, 3, 9, 9), 0.4))
    torch.testing.assert_close(scores, network(standardised).logits)
    result = json.loads(trial("--model", folder, "--max-pictures", 4, "--json").out)
    assert result["target"] == [1] and len(result["pictures"]) == 4


@pytest.mark.slow
def test_resnet_50_recognises_real_dogs_and_not_cats(data_dir):
    pytest.importorskip("transformers")
    model = load_pretrained("microsoft/resnet-50")
    rates = []
    for folder in ("dogs_other_source", "animals/cat"):
        with torch.no_grad():
            classes = model(ImageFolder(data_dir / folder, size=224)[:20]).argmax(1)
        rates.append(np.isin(classes, model.find_classes("dog")).mean())
    assert rates[0] >= 0.8 and rates[1] <= 0.2


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_box_finds_its_picture_however_an_accent_is_stored(tmp_path, stored, typed):
    Image.new("RGB", (32, 32)).save(tmp_path / normalize(stored, "café.png"))
    box = {"file": normalize(typed, "café.png"), "part": "nose", "x0": 2, "y0": 2, "x1": 9, "y1": 9}
    assert "nose" in read_parts(pd.DataFrame([box]), ImageFolder(tmp_path, size=32))


@pytest.mark.parametrize("extra", [0, 1])
def test_the_dogs_of_imagenet_are_found_after_a_background_class(extra):
    labels = ["background"] * extra + ["Chihuahua" if k == 151 else f"{k}" for k in range(1000)]
    assert _find_classes(labels, "dog") == list(range(151 + extra, 269 + extra))


def test_a_name_finds_the_file_that_macos_stored_decomposed(tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "fe\u0301e.png")
    box = {"file": "f\u00e9e.png", "part": "ear", "x0": 1, "y0": 1, "x1": 6, "y1": 6}
    assert "ear" in read_parts(pd.DataFrame([box]), ImageFolder(tmp_path, size=16))


def test_a_background_class_shifts_the_dogs():
    labels = ["background", *map(str, range(151)), "Chihuahua", *map(str, range(152, 1000))]
    assert _find_classes(labels, "dog") == list(range(152, 270))
