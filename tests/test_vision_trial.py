import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binomtest
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pcfs_nb import occlusion_trial
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.reporting.trial_plots import plot_examples
from pcfs_nb.reporting.trial_report import write_trial_report
from pcfs_nb.vision._inquiry import Inquiry
from pcfs_nb.vision._masks import FILLS, Part, cover, placebo_masks
from pcfs_nb.vision._outcomes import paired_shares
from pcfs_nb.vision.results import load_trial
from pcfs_nb.vision.trial import _PartCovers

N = 60
BOX = (1, 2, 6, 7)
MASK = np.zeros((12, 16), bool)
MASK[2:7, 1:6] = True


@pytest.fixture
def images():
    return torch.randn(N, 3, 12, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def model():
    """A random classifier of three classes, whose answer any cover may change."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten()
        return nn.Sequential(*layers, nn.Linear(4 * 10 * 14, 3))


def run(model, images, masks=None, **options):
    return occlusion_trial(model, images, masks or {"nose": MASK}, **{"device": "cpu", **options})


def test_shares_equal_a_count_made_one_picture_at_a_time(model, images):
    trial = run(model, images, target=[0, 2], fill=2.0)
    model.eval()
    intact, covered = [], []
    for picture in images.clone():
        intact.append(model(picture[None]).argmax().item() != 1)
        picture[:, 2:7, 1:6] = 2.0
        covered.append(model(picture[None]).argmax().item() != 1)
    pairs = list(zip(intact, covered, strict=True))
    lost, gained = pairs.count((True, False)), pairs.count((False, True))
    assert lost and gained

    row = trial.to_frame().loc["nose"]
    expected = [lost / N, lost / sum(intact), lost / (N - sum(covered)), gained / N]
    assert row[["pns", "pn", "ps", "violations"]].tolist() == pytest.approx(expected)
    assert row["pns_lower"] == pytest.approx(max(0, lost - gained) / N)
    assert row["pns_upper"] == pytest.approx(min(sum(intact), N - sum(covered)) / N)
    interval = binomtest(lost, N).proportion_ci()
    assert row[["pns_ci_low", "pns_ci_high"]].tolist() == pytest.approx(list(interval))


@given(arrays(bool, st.tuples(st.just(2), st.integers(1, 60))))
def test_counted_shares_lie_inside_the_papers_bounds(outcomes):
    row = paired_shares(*outcomes, 0.95)
    for name in ("pn", "ps", "pns"):
        if np.isnan(row[name]):
            assert np.isnan(row[f"{name}_lower"])
        else:
            assert row[f"{name}_lower"] <= row[name] <= row[f"{name}_upper"]


@pytest.mark.parametrize("fill", [1.5, "mean"])
def test_covered_predictions_agree_with_captum(model, images, fill):
    ablation = pytest.importorskip("captum.attr").FeatureAblation(model.eval())
    masks = torch.rand(N, 12, 16, generator=torch.Generator().manual_seed(1)) < 0.3
    trial = run(model, images, {"nose": masks}, fill=fill, placebo=False)

    if fill == "mean":
        means = torch.stack([x[:, mask].mean(1) for x, mask in zip(images, masks, strict=True)])
        fill = means[..., None, None].expand_as(images)
    options = {"baselines": fill, "feature_mask": masks[:, None].long()}
    drops = [ablation.attribute(images, target=k, **options)[:, 0] for k in range(3)]
    pixel = masks.flatten(1).int().argmax(1)
    drop = torch.stack([each.flatten(1)[range(N), pixel] for each in drops], 1)
    assert trial.covered["nose"].tolist() == (model(images) - drop).argmax(1).tolist()
    assert (trial.covered["nose"] != trial.intact).sum() > 5


def test_the_placebo_test_tells_a_needed_part_from_mere_disturbance():
    images = torch.rand(300, 1, 12, 16, generator=torch.Generator().manual_seed(0)) + 0.1
    needs_it = run(lambda x: x[:, 0, 4, 3] > 0, images).to_frame().loc["nose"]
    assert (needs_it["pns"], needs_it["placebo_pns"]) == (1, 0)
    assert needs_it["placebo_p_value"] < 1e-50

    jumpy = run(lambda x: x.sum((1, 2, 3)) > 100, images).to_frame().loc["nose"]
    assert min(jumpy["pns"], jumpy["placebo_pns"]) > 0.3 and jumpy["placebo_p_value"] > 0.05


@given(arrays(bool, (2, 5, 6), elements=st.sampled_from([False] * 4 + [True])))
def test_a_placebo_is_the_same_shape_off_the_parts_whenever_there_is_room(drawn):
    mask, taken = drawn[0], drawn.any(0)
    moved = placebo_masks(mask[None], taken[None], np.random.default_rng(0))[0]
    shifted = [np.argwhere(mask) + np.array([y, x]) for y in range(-4, 5) for x in range(-5, 6)]
    inside = [at for at in shifted if ((at >= 0) & (at < mask.shape)).all()]
    allowed = [at.tolist() for at in inside if not taken[tuple(at.T)].any()]
    assert np.argwhere(moved).tolist() in (allowed or [[]])


def test_the_only_free_place_is_found():
    mask, taken = np.zeros((1, 40, 40), bool), np.ones((1, 40, 40), bool)
    mask[0, :2, 0] = mask[0, 1, 1] = True
    taken[0, 30:32, 7] = taken[0, 31, 8] = False
    assert np.array_equal(placebo_masks(mask, taken, np.random.default_rng(0)), ~taken)


@pytest.mark.parametrize(
    "part",
    [
        BOX,
        [BOX] * N,
        [[(1, 2, 3, 7), (3, 2, 6, 7)]],
        MASK.astype(np.uint8) * 255,
        torch.from_numpy(MASK).expand(N, 1, 12, 16),
    ],
)
def test_boxes_and_masks_give_the_same_trial(model, images, part):
    assert run(model, images, {"nose": part}).to_dict() == run(model, images).to_dict()


def test_every_container_and_batch_size_gives_the_same_trial(model, images, tmp_path):
    masks = {"nose": np.stack([np.roll(MASK, i % 9, 1) for i in range(N)]), "ear": (0, 0, 3, 2)}
    expected = run(model, images, masks, fill="blur").to_dict()
    np.save(tmp_path / "images.npy", images.double().numpy())
    dataset = TensorDataset(images, torch.zeros(N))
    on_disk = np.load(tmp_path / "images.npy", mmap_mode="r")
    for size, source in enumerate([list(images), on_disk, dataset, DataLoader(dataset, 25)], 5):
        assert run(model, source, masks, fill="blur", batch_size=size).to_dict() == expected


def test_a_stream_is_read_no_further_ahead_than_a_batch(images):
    read, ahead = [], []

    def stream():
        for picture in images:
            read.append(1)
            yield picture

    def model(batch):
        ahead.append((len(batch), len(read)))
        return torch.ones(len(batch), dtype=torch.long)

    run(model, stream(), batch_size=10, placebo=False)
    assert ahead[::2] == [(10, min(N, 11 + 10 * i)) for i in range(6)]


def test_the_model_the_images_and_the_random_state_are_left_alone(model, images):
    model[2].eval()
    weights, pixels = copy.deepcopy(model.state_dict()), images.clone()
    seeds = torch.get_rng_state()
    modes = []
    model.register_forward_hook(lambda m, *_: modes.append(m.training or torch.is_grad_enabled()))
    run(model, images)
    run(model.forward, images)
    with pytest.raises(InputError):
        run(model, images, target=3)
    assert modes and not any(modes)
    assert [layer.training for layer in model] == [True, True, False, True, True]
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert images.equal(pixels) and torch.get_rng_state().equal(seeds)


def test_a_model_and_a_fill_may_write_to_their_arguments(model, images):
    pixels, model = images.clone(), model.eval()
    careless = run(lambda x: model(x.mul_(2)), images, fill=lambda x, mask: x.zero_())
    careful = run(lambda x: model(2 * x), images, fill=0)
    assert careless.to_frame().equals(careful.to_frame()) and images.equal(pixels)


@pytest.mark.parametrize("fill", [7, (1, 2, 3), *FILLS])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float64])
def test_a_fill_changes_only_the_masked_pixels_and_keeps_the_type(images, fill, dtype):
    pictures, mask = (images.abs() * 40).to(dtype), torch.from_numpy(MASK).expand(N, 1, -1, -1)
    covered = next(cover(pictures, [mask], fill))
    assert covered.dtype == dtype and covered[:, :, ~MASK].equal(pictures[:, :, ~MASK])
    assert (covered != pictures)[:, :, MASK].float().mean() > 0.9


def test_inpainting_restores_a_flat_picture_from_one_far_corner():
    mask = torch.ones(1, 1, 200, 200, dtype=torch.bool)
    mask[..., 0, 0] = False
    covered = next(cover(torch.where(mask, 9.0, 0.25), [mask], "inpaint"))
    torch.testing.assert_close(covered, torch.full_like(covered, 0.25))


def test_pictures_without_a_part_are_named_and_left_out_of_its_row(model, images):
    boxes = np.tile(BOX, (N, 1)).astype(float)
    boxes[3], boxes[8] = np.nan, (20, 0, 30, 5)
    with pytest.warns(PCFSWarning, match=r"'nose' is missing .* 2 of 60 .*: 3, 8\."):
        trial = run(model, images, {"nose": boxes, "ear": BOX})
    assert trial.to_frame()["n"].tolist() == [N - 2, N]
    assert trial.warnings[0] in repr(trial)


def test_a_part_that_leaves_no_room_has_no_placebo(model, images):
    with pytest.warns(PCFSWarning, match="no room for a placebo"):
        row = run(model, images, {"all": (0, 0, 15, 11)}).to_frame().loc["all"]
    assert row["n"] == N and row[["placebo_pns", "placebo_p_value"]].isna().all()


def test_sixteen_parts_with_one_fault_give_one_note(model, images):
    cells = [(x, y, x + 4, y + 3) for x in range(0, 16, 4) for y in range(0, 12, 3)]
    with pytest.warns(PCFSWarning, match="no room for a placebo of 0, 1, .* 6 more") as caught:
        trial = run(model, images, dict(enumerate(cells)))
    assert len(caught) == len(trial.warnings) == 1

    boxes = np.tile(BOX, (16, N, 1)).astype(float)
    boxes[range(16), range(16)] = np.nan
    with pytest.warns(PCFSWarning, match="up to 1 of 60 pictures") as caught:
        run(model, images, dict(enumerate(boxes)))
    assert len(caught) == 1


def test_boxes_in_shares_of_the_side_are_read_as_such_with_a_warning(model, images):
    shares = np.array(BOX, np.float32) / np.float32([16, 12, 16, 12])
    with pytest.warns(PCFSWarning, match="'nose' lie from 0 to 1"):
        trial = run(model, images, {"nose": shares})
    assert trial.to_frame().equals(run(model, images).to_frame())
    assert Part("corner", (0, 0, 1, 1), MASK.shape).masks(0, 1).sum() == 1
    with pytest.warns(PCFSWarning, match="'nose', 'all' lie from 0 to 1"):
        trial = run(model, images, {"nose": shares, "all": (0, 0, 1, 1)}, placebo=False)
    assert trial.covered["all"].nunique() == 1 < trial.intact.nunique()


def test_a_model_that_recognises_nothing_is_warned_of(images):
    with pytest.warns(PCFSWarning, match="recognises none"):
        row = run(lambda x: np.tile([1.0, 0.0], (len(x), 1)), images).to_frame().loc["nose"]
    assert row["pns"] == 0 and np.isnan(row["pn"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"masks": {}}, "at least one part"),
        ({"masks": {"nose": MASK.T}}, r"bool mask of shape \(12, 16\)"),
        ({"masks": {"nose": MASK * 0.3}}, "other than 0 and 1"),
        ({"masks": {"nose": [BOX] * 2}}, "given for 2 pictures, but there are 60"),
        ({"masks": {"nose": (5, 5, 2, 2)}}, "ends before it starts"),
        ({"masks": {"nose": [[BOX], [BOX, BOX]]}}, "unequal length"),
        ({"images": torch.zeros(5, 12, 16)}, "missing axis"),
        ({"images": torch.zeros(0, 3, 12, 16)}, "no pictures"),
        ({"images": ["rex.jpg"]}, "ImageFolder"),
        ({"images": [torch.zeros(3, 12, 16), torch.zeros(3, 9, 9)]}, "differ in shape"),
        ({"images": torch.full((2, 3, 12, 16), torch.nan)}, r"NaN for picture\(s\) 0, 1"),
        ({"images": [torch.zeros(3, 12, 16)], "masks": {"nose": [BOX] * 2}}, "there are 1"),
        ({"target": "dog"}, "position of a class"),
        ({"target": 3}, "classes 0 to 2"),
        ({"fill": "grey"}, "Unknown fill"),
        ({"fill": (0, 0)}, "3 channel"),
        ({"fill": lambda x, mask: x[..., :2]}, "fill function returned"),
        ({"model": lambda x: x.mean(1)}, r"returned shape \(32, 12, 16\)"),
        ({"masks": {"nose": (0.6, 0.6, 0.2, 0.2)}}, "not a centre"),
        ({"model": "resnet"}, "module or a function"),
        ({"batch_size": 0}, "batch_size"),
        ({"confidence": 95}, "confidence"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_a_mistake_gets_a_clear_error(model, images, change, message):
    with pytest.raises(InputError, match=message):
        occlusion_trial(**{"model": model, "images": images, "masks": {"nose": MASK}, **change})


def test_a_shuffled_loader_is_refused_masks_that_belong_to_single_pictures(model, images):
    loader = DataLoader(images, 8, shuffle=True, generator=torch.Generator())
    with pytest.raises(InputError, match="shuffle=False"):
        run(model, loader, {"nose": [BOX] * N})


@pytest.mark.parametrize("fill", [0.0, *FILLS])
def test_the_loop_never_reads_from_the_device(model, images, fill):
    # Tensors on the meta device have no values, so any read, or any tensor left behind, raises.
    inquiry, parts = Inquiry(model, images, target=1), [Part("nose", MASK, MASK.shape)]
    inquiry.device = torch.device("meta")
    classes, _ = inquiry._collect(_PartCovers(parts, fill, [np.random.default_rng(0)]), False)
    assert classes.is_meta and classes.shape == (3, N)
    assert model[0].weight.device.type == "cpu"


@pytest.mark.gpu
@pytest.mark.parametrize("fill", [0.0, *FILLS])
def test_a_gpu_gives_the_cpus_answers_and_leaves_the_model_where_it_was(model, images, fill):
    devices = "cpu", "cuda" if torch.cuda.is_available() else "mps"
    cpu, gpu = (run(model, images, fill=fill, device=device) for device in devices)
    assert gpu.settings["device"] != "cpu" and model[0].weight.device.type == "cpu"
    assert (cpu.covered == gpu.covered).sum().item() >= N - 2  # a near tie may fall either way
    assert (cpu.placebo == gpu.placebo).sum().item() >= N - 2


def test_a_parts_name_stays_text_in_jupyter_and_the_report(model, images, tmp_path):
    trial = run(model, images, {r"<b>$\nose$": MASK})
    page = write_trial_report(trial, tmp_path / "trial.html").read_text(encoding="utf-8")
    for html in (page, trial._repr_html_()):
        assert r"&lt;b&gt;$\nose$" in html and r"<b>$" not in html
    assert page.count("data:image/png") == 2 and "://" not in page
    bare = write_trial_report(trial, tmp_path / "bare.html", examples=False)
    assert bare.read_text(encoding="utf-8").count("data:image/png") == 1


def test_a_trial_saved_in_format_1_opens():
    path = Path(__file__).parent / "formats" / "trial-v1.json"
    trial, saved = load_trial(path), json.loads(path.read_text())
    assert trial.covered["nose"].isna().any()
    for now, then in zip(trial.to_dict()["parts"], saved["parts"], strict=True):
        assert {name: now[name] for name in then} == pytest.approx(then)
    with pytest.raises(InputError, match="holds no pictures"):
        plot_examples(trial)


@pytest.mark.parametrize(
    ("text", "message"),
    [("[]", "not a saved trial"), ("{", "not a saved"), ('{"format_version": 2}', "newer")],
)
def test_another_file_is_not_taken_for_a_trial(tmp_path, text, message):
    (tmp_path / "trial.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_trial(tmp_path / "trial.json")
