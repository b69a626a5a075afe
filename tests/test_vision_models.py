"""Other people's models: one logit, hidden in a function, exported, or given the wrong pictures."""

import copy
import json
import threading
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from command import pcfs
from PIL import Image
from torch import nn

from pcfs_nb import occlusion_map, occlusion_trial
from pcfs_nb.core._tensors import seeded_torch, torch_rng
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.vision.exported import load_exported

IMAGES = torch.rand(40, 3, 8, 8, generator=torch_rng(0))
PART = {"part": (1, 1, 5, 6)}


def network(outputs=1, channels=3):
    """In training mode, with scores that fall on both sides of 0 for IMAGES."""
    with seeded_torch(0):
        layers = nn.Conv2d(channels, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.AdaptiveMaxPool2d(2)
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, outputs))
    model[-1].bias.data -= model.eval()(IMAGES[:, :channels]).detach().mean(0)
    return model.train()


def predictions(model, images=IMAGES, **options):
    trial = occlusion_trial(model, images, PART, placebo=False, **options)
    return trial.intact.tolist(), trial.covered["part"].tolist()


def by_hand(model):
    model, covered = copy.deepcopy(model).eval(), IMAGES.clone()
    covered[:, :, 1:6, 1:5] = 0
    intact, covered = ((model(x)[:, 0] > 0).int().tolist() for x in (IMAGES, covered))
    assert intact != covered and 0 < sum(intact) < len(intact)
    return intact, covered


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_size", [1, 13])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: lambda x: model(x).squeeze(),
        lambda model: lambda x: model(x).flatten() > 0,
        lambda model: lambda x: (model(x) > 0).long(),
        lambda model: lambda x: (model(x), "features"),
    ],
)
def test_one_logit_runs_in_evaluation_mode_even_inside_a_function(wrap, batch_size):
    model = network()
    weights = copy.deepcopy(model.state_dict())
    assert predictions(wrap(model), batch_size=batch_size) == by_hand(model)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert all(layer.training for layer in model.modules())


def test_a_module_that_another_thread_is_training_is_left_alone():
    other, modes = nn.Dropout(), []

    def model(images):
        thread = threading.Thread(target=other, args=[images])
        thread.start()
        thread.join()
        modes.append(other.training)
        return images[:, 0, 0, 0] > 0

    predictions(model)
    assert modes and all(modes)


def test_a_probability_is_not_taken_for_a_logit():
    model = nn.Sequential(network(), nn.Sigmoid())
    with pytest.warns(PCFSWarning, match="read as a probability"):
        assert predictions(model) == by_hand(model[0])
    with warnings.catch_warnings(action="error"):
        assert predictions(model, threshold=0.5) == by_hand(model[0])
    with pytest.warns(PCFSWarning, match="return it as an integer"):
        predictions(lambda x: (3 * x[:, 0, 0, 0]).floor())
    with pytest.warns(PCFSWarning, match="on another scale, give a threshold"):
        predictions(lambda x: 100 * model(x))
    assert predictions(lambda x: 100 * model(x), threshold=50) == by_hand(model[0])


def test_class_0_of_one_logit_is_a_score_below_the_threshold():
    model = network().eval()
    low = occlusion_map(model, IMAGES, grid=2, target=0)
    flipped = occlusion_map(lambda x: -model(x), IMAGES, grid=2, target=1)
    assert low.pns.any() and np.array_equal(low.pns, flipped.pns)
    assert np.array_equal(low.score_drop, flipped.score_drop)


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        (1, {"target": 2}, "classes 0 to 1"),
        (1, {"threshold": "half"}, "must be a number"),
        (2, {"images": (IMAGES * 255).byte()}, r"uint8 .* images.float\(\) / 255"),
        (2, {"images": IMAGES[:, :1]}, "three channels"),
        (2, {"images": IMAGES.movedim(1, -1)}, "channels last"),
        (2, {"images": [Image.new("RGB", (8, 8))]}, "channels last"),
        (2, {"images": [Image.new("L", (8, 8))]}, "missing axis"),
    ],
)
def test_what_a_model_cannot_take_gets_a_clear_error(outputs, options, message):
    model = network(outputs)
    with pytest.raises(InputError, match=message):
        predictions(model, **options)
    assert model.training


def test_a_model_that_takes_bytes_or_grey_is_given_them_as_they_are():
    class OfBytes(nn.Sequential):
        def forward(self, images):
            assert images.dtype == torch.uint8
            return super().forward(images / 255)

    model, grey = network(channels=1), (IMAGES[:, :1] * 255).byte()
    assert predictions(OfBytes(model), grey) == predictions(model, grey / 255)


@pytest.mark.parametrize(
    "run", [occlusion_map, partial(occlusion_trial, masks=PART, placebo=False)]
)
def test_a_fill_must_fit_pictures_of_bytes(run):
    given = (lambda x: x[:, 0, 2, 2] > 100), (IMAGES * 255).byte()
    for fill in (-1, 300, (0, 0, 256)):
        with pytest.raises(InputError, match="from 0 to 255, so the fill cannot be"):
            run(*given, fill=fill)
    with pytest.warns(PCFSWarning, match="fill 0.5 was rounded"):
        run(*given, fill=0.5)
    assert not run(*given, fill=12.5).warnings


def export(model, path, example=IMAGES[:3], free=()):
    axes = {axis: torch.export.Dim.AUTO for axis in free}
    torch.export.save(torch.export.export(model, (example,), dynamic_shapes=[axes]), path)
    return path


def script(model, path, traced=False):
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated
        (torch.jit.trace(model, IMAGES) if traced else torch.jit.script(model)).save(path)
    return path


@pytest.mark.parametrize(
    "save",
    [
        lambda model, path: export(model.eval(), path),
        lambda model, path: export(model.eval(), path, free=[0, 2, 3]),
        lambda model, path: script(model, path),
        lambda model, path: script(model.eval(), path, traced=True),
    ],
)
def test_an_exported_model_gives_the_originals_scores(tmp_path, save):
    model, mean, std = network(3), torch.tensor([0.1, 0.2, 0.3]), 0.5
    path = save(model, tmp_path / "model.pt2")
    loaded = load_exported(path, ["a", "b", "A"], mean=mean.tolist(), std=std, size=8)
    expected = model.eval()((IMAGES - mean[:, None, None]) / std)
    for n in (1, 40):
        torch.testing.assert_close(loaded(IMAGES[:n]), expected[:n])
    assert predictions(loaded)[0] == expected.argmax(1).tolist()
    assert loaded.find_classes("A") == [2]
    with pytest.raises(InputError, match="images / 255"):
        predictions(loaded, (IMAGES * 255).byte())


def test_an_exported_model_gets_its_own_size_and_channels(tmp_path):
    model = network(channels=1).eval()
    path = export(model, tmp_path / "grey.pt2", torch.zeros(1, 1, 6, 10))
    orange = torch.tensor([1.0, 0.5, 0.0])[:, None, None].expand(2, 3, 20, 20)
    expected = model(torch.full((2, 1, 6, 10), 0.299 + 0.587 / 2))
    torch.testing.assert_close(load_exported(path, "dog")(orange), expected)
    with pytest.raises(InputError, match="takes pictures of 6 × 10"):
        load_exported(path, "dog", size=32)


def test_training_mode_that_is_built_in_is_refused_and_leaves_no_trace(tmp_path):
    for path in (export(network(), tmp_path / "m.pt2"), script(network(), tmp_path / "m.pt", True)):
        with pytest.raises(InputError, match="training mode"):
            load_exported(path, ["dog"], size=8)
    module = torch.export.load(tmp_path / "m.pt2").module()
    weights = copy.deepcopy(module.state_dict())
    with pytest.raises(InputError, match="training mode"):
        predictions(module, IMAGES[:3])
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_an_exported_programs_module_is_a_model_too():
    model = network().eval()
    module = torch.export.export(model, (IMAGES,)).module()
    assert predictions(module, batch_size=40) == by_hand(model)


class RedCorner(nn.Module):
    """One logit, for standardised pictures: is the top right corner red?"""

    def forward(self, images):
        return images[:, 0, :4, -4:].mean((1, 2))[:, None] - 1


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    """Six dogs with a red corner, four cats without, and the files that describe a model."""
    folder = tmp_path_factory.mktemp("pets")
    for i in range(10):
        picture = Image.new("RGB", (48, 32), (150, 90, 90))
        picture.paste((255 if i < 6 else 150, 0, 0), (24, 0, 48, 16))
        (folder / "pets" / ("dog" if i < 6 else "cat")).mkdir(parents=True, exist_ok=True)
        picture.save(folder / "pets" / ("dog" if i < 6 else "cat") / f"{i}.png")
    whole = export(RedCorner(), folder / "model.pt2", torch.zeros(4, 3, 16, 16)).read_bytes()
    middle = whole.index(b"aten.mean")
    (folder / "zeroed.pt2").write_bytes(whole[:middle] + bytes(9) + whole[middle + 9 :])
    (folder / "cut.pt2").write_bytes(whole[: len(whole) // 2])
    torch.save(network().state_dict(), folder / "weights.pt")
    script(network(), folder / "script.pt")
    (folder / "classes.txt").write_bytes("\ufeffcat\r\ndog\r\n".encode())
    (folder / "parts.csv").write_text(
        "file,part,x0,y0,x1,y1\n" + "".join(f"{i}.png,tag,30,0,48,10\n" for i in range(6))
    )
    return folder


@pytest.fixture
def trial(pets, tmp_path, monkeypatch):
    monkeypatch.chdir(pets)
    usual = ["--target", "dog", "--model", "model.pt2", "--out", tmp_path]
    return lambda *flags: pcfs("trial", "pets", *usual, *flags)


def test_the_command_maps_and_tries_an_exported_model(trial, tmp_path):
    described = ["--classes", "classes.txt", "--mean", "0.5", "--std", "0.25,0.25,0.25"]
    done = trial(*described, "--grid", 2, "--fill", "0", "--report", tmp_path / "map.html")
    assert "Test accuracy 100.0% on 10" in done.out and "Warning" not in done.err
    assert {path.name for path in tmp_path.iterdir()} == {
        f"map.{suffix}" for suffix in ("json", "csv", "png", "html")
    }
    cells = json.loads((tmp_path / "map.json").read_text())["cells"]
    assert [cell["pns"] for cell in cells] == [0, 1, 0, 0]

    done = trial(*described, "--parts", "parts.csv", "--fill", "0", "--json")
    assert json.loads(done.out)["parts"][0]["pns"] == 1


@pytest.mark.parametrize(
    "flags", [["--classes", "dog,cat", "--mean", "0.5", "--std", "0.25"], ["--classes", "dog"]]
)
def test_the_command_doubts_a_wrong_order_or_normalisation(trial, flags, monkeypatch):
    monkeypatch.setattr("pcfs_nb.cli._trial._save", lambda *_: None)
    assert "check --classes, --mean" in trial(*flags, "--grid", 2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "classes named are: none"),
        (["--classes", "cat,dog,fox"], "gives 1 score(s)"),
        (["--classes", "cat,fox"], "no class 'dog'"),
        (["--classes", "absent.txt"], "does not exist"),
        (["--classes", "dog", "--mean", "124,116,104"], "Divide figures for bytes by 255"),
        (["--classes", "dog", "--mean", "0.5,0.5"], "each of 3 channel"),
        (["--classes", "dog", "--std", "0"], "cannot be 0"),
        (["--classes", "dog", "--std", "wide"], "not a number"),
        (["--classes", "dog", "--grid", "17"], "from 1 to 16"),
        (["--model", "zeroed.pt2"], "is damaged"),
        (["--model", "cut.pt2"], "is damaged"),
        (["--model", "weights.pt"], "torch.export.save"),
        (["--model", "script.pt"], "Give --size"),
        (["--model", "absent.pt2"], "Check the path"),
        (["--model", "microsoft/resnet-50", "--mean", "0.5"], "describe an exported model"),
    ],
)
def test_the_command_refuses_a_wrong_description(trial, tmp_path, flags, message):
    done = trial("--grid", 2, *flags)
    assert done.code == 1 and message in done.err and not list(tmp_path.iterdir())


def test_the_command_wants_a_grid_or_parts(trial):
    for flags in ([], ["--grid", 2, "--parts", "parts.csv"]):
        done = trial(*flags)
        assert done.code == 2 and "--grid N or --parts FILE" in done.err
