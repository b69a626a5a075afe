import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import binomtest
from torch import nn
from torch.utils.data import DataLoader

from pcfs_nb import occlusion_map, occlusion_trial
from pcfs_nb.core._tensors import seeded_torch, torch_rng
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.reporting.trial_report import write_trial_report
from pcfs_nb.vision._inquiry import Inquiry
from pcfs_nb.vision._masks import FILLS, cover, cover_cells
from pcfs_nb.vision.heatmaps import load_map
from pcfs_nb.vision.results import load_trial

N = 40
FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def images():
    return torch.randn(N, 3, 12, 16, generator=torch_rng(0))


@pytest.fixture
def model():
    """A random classifier of three classes, whose answer any cover may change."""
    with seeded_torch(0):
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten()
        return nn.Sequential(*layers, nn.Linear(4 * 10 * 14, 3))


def one_pixel(images):
    return images[:, 0, 4, 13] > 0


def test_the_map_finds_the_one_cell_that_decides(images):
    result = occlusion_map(one_pixel, images, grid=4)
    seen, expected = int(one_pixel(images).sum()), np.zeros((4, 4))
    expected[1, 3] = 1
    assert 0 < seen < N and np.array_equal(result.stands_out, expected)
    np.testing.assert_allclose([result.pn, result.pns], [expected, expected * seen / N])
    assert result.ps[1, 3] == seen / N and np.isnan(result.score_drop).all()
    for measure, total in {"pn": seen, "ps": N, "pns": N}.items():
        ends = [end[1, 3] for end in result.interval(measure)]
        assert ends == pytest.approx(list(binomtest(seen, total).proportion_ci()))


@pytest.mark.parametrize("fill", [0.0, 1.5])
def test_covered_scores_agree_with_captums_occlusion(model, images, fill):
    occlusion = pytest.importorskip("captum.attr").Occlusion(model.eval())
    window = {"sliding_window_shapes": (3, 3, 4), "strides": (3, 3, 4), "baselines": fill}
    drops = [occlusion.attribute(images, target=k, **window)[:, 0, ::3, ::4] for k in range(3)]
    covered = model(images).T[..., None, None] - torch.stack(drops)

    result = occlusion_map(model, images, grid=4, target=1, fill=fill)
    np.testing.assert_allclose(result.score_drop, drops[1].detach(), atol=1e-5)
    assert np.array_equal(result.covered, covered.argmax(0)) and result.pns.max() > 0.05


@pytest.mark.parametrize("fill", [(0.5, 1, 2), *FILLS, lambda x, mask: -x])
def test_a_map_equals_a_trial_of_its_cells_on_an_uneven_grid(model, images, fill):
    options = {"target": [0, 2], "fill": fill}
    result = occlusion_map(model, images, grid=(5, 3), **options)
    cells = result.to_frame().reset_index(drop=True)
    boxes = dict(enumerate(cells[["x0", "y0", "x1", "y1"]].to_numpy()))
    assert sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in boxes.values()) == 12 * 16
    parts = occlusion_trial(model, images, boxes, placebo=False, **options).to_frame()
    shared = cells.columns.intersection(parts.columns)
    np.testing.assert_array_equal(cells[shared], parts[shared])
    for measure in ("pn", "ps", "pns"):
        np.testing.assert_array_equal(getattr(result, measure).ravel(), parts[measure])
    assert len(shared) > 20 and result.pns.any()


@given(
    st.lists(st.integers(0, 11), min_size=4, max_size=4, unique=True),
    st.sampled_from([7.0, *FILLS]),
    st.sampled_from([torch.uint8, torch.float16, torch.float64]),
)
def test_a_cell_is_covered_as_its_mask_would_be(ends, fill, dtype):
    pictures = (torch.rand(2, 3, 12, 16, generator=torch_rng(0)) * 255).to(dtype)
    rows, columns = slice(*sorted(ends[:2])), slice(*sorted(ends[2:]))
    mask = torch.zeros(2, 1, 12, 16, dtype=torch.bool)
    mask[..., rows, columns] = True
    quick = next(cover_cells(pictures, [rows], [columns], fill))
    rounding = 1e-6 if dtype == torch.float64 else 1
    torch.testing.assert_close(quick, next(cover(pictures, [mask], fill)), rtol=0, atol=rounding)


def test_each_picture_is_shown_once_a_cell_in_batches_that_are_full(images):
    sizes = []

    def model(batch):
        sizes.append(len(batch))
        return one_pixel(batch)

    occlusion_map(model, images[:34], grid=3, batch_size=16)
    assert sum(sizes) == 34 * 10 and sizes == [16] * 21 + [4]


def test_every_container_and_batch_size_gives_the_same_map(model, images):
    expected, pixels = occlusion_map(model, images, grid=3), images.clone()
    for size, source in [(1, images.numpy()), (7, iter(images)), (500, DataLoader(images, 9))]:
        result = occlusion_map(model, source, grid=3, batch_size=size)
        assert np.array_equal(result.covered, expected.covered)
        np.testing.assert_allclose(result.score_drop, expected.score_drop, atol=1e-5)
    careless = occlusion_map(lambda x: model(x.mul_(2) / 2), images, grid=3)
    assert np.array_equal(careless.covered, expected.covered) and images.equal(pixels)
    assert model.training and model[1].num_batches_tracked == 0


def test_no_cell_stands_out_for_a_model_that_any_cover_disturbs():
    images = torch.rand(300, 1, 12, 16, generator=torch_rng(0))
    result = occlusion_map(lambda x: x.sum((1, 2, 3)) > 93, images, grid=4)
    assert result.pns.min() > 0.3 and not result.stands_out.any()


def test_a_blank_map_says_so(images):
    with pytest.warns(PCFSWarning, match="coarser grid"):
        result = occlusion_map(lambda x: x.abs().sum((1, 2, 3)) > 0, images, grid=2)
    assert np.isnan(result.ps).all() and "coarser grid" in repr(result)
    assert result.plot("ps", ax=Figure().subplots()).lines[1].get_xdata().size == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": 0}, "from 1 to 12"),
        ({"grid": 13}, "from 1 to 12"),
        ({"grid": 2.5}, "whole number"),
        ({"grid": (2, 2, 2)}, "whole number"),
        ({"grid": 65, "images": torch.zeros(1, 3, 99, 99)}, "from 1 to 64"),
        ({"grid": 1, "fill": "inpaint"}, "nothing to inpaint from"),
        ({"images": np.zeros((5, 12, 16, 3))}, "channels last"),
        ({"images": torch.full((2, 3, 12, 16), torch.nan)}, "NaN for picture"),
        ({"target": 3}, "classes 0 to 2"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_a_mistake_gets_a_clear_error(model, images, change, message):
    with pytest.raises(InputError, match=message):
        occlusion_map(**{"model": model, "images": images, **change})


@pytest.mark.parametrize("fill", [0.0, *FILLS])
def test_the_loop_never_reads_from_the_device(model, images, fill):
    # Tensors on the meta device have no values, so any read, or any tensor left behind, raises.
    inquiry, spans = Inquiry(model, images, target=1), [slice(0, 6), slice(6, 12)]
    inquiry.device = torch.device("meta")
    classes, _ = inquiry._collect(lambda batch: cover_cells(batch, spans, spans, fill), True)
    assert classes.is_meta and classes.shape == (5, N)


def test_the_plot_puts_each_cell_over_its_pixels(images):
    result = occlusion_map(one_pixel, images, grid=4)
    ax = result.plot(ax=Figure().subplots())
    assert np.array_equal(ax.collections[0].get_array(), result.pns)
    assert ax.lines[0].get_xydata().tolist() == [[14, 4.5]] and ax.get_ylim() == (12, 0)
    np.testing.assert_allclose(ax.images[0].get_array(), images.mean((0, 1)), atol=1e-6)
    with pytest.raises(InputError, match="'pn', 'ps' or 'pns'"):
        result.plot("pnn")


def test_a_report_can_leave_the_mean_picture_out(images, tmp_path, monkeypatch):
    result, drawn = occlusion_map(one_pixel, images, grid=2), []
    monkeypatch.setattr(Figure, "savefig", lambda f, *_, **__: drawn.append(len(f.axes[0].images)))
    for examples in (False, True):
        write_trial_report(result, tmp_path / "map.html", examples=examples)
    assert drawn == [0, 1]


def test_a_map_saved_in_format_1_opens(tmp_path):
    result, saved = load_map(FORMATS / "map-v1.json"), (FORMATS / "map-v1.json").read_text()
    then = json.loads(saved)
    for now, cell in zip(result.to_dict()["cells"], then["cells"], strict=True):
        assert {name: now[name] for name in cell} == pytest.approx(cell)
    assert result.pns.any() and result.to_dict()["score_drop"] == then["score_drop"]

    (tmp_path / "map.json").write_text(json.dumps(then | {"format_version": 2}))
    with pytest.raises(InputError, match="newer"):
        load_map(tmp_path / "map.json")
    with pytest.raises(InputError, match="not a saved map"):
        load_map(FORMATS / "trial-v1.json")
    with pytest.raises(InputError, match="not a saved trial"):
        load_trial(FORMATS / "map-v1.json")


@pytest.mark.parametrize("logits", [False, True])
def test_a_multi_label_model_is_judged_by_the_label_that_is_asked_about(logits):
    pictures = torch.zeros(30, 1, 8, 8)
    pictures[..., :4, 4:] = 1

    def labels(batch):
        patch = batch[:, 0, :4, 4:].mean((1, 2))
        scores = torch.stack([0 * patch - 7, 9 * patch - 4.5, 0 * patch - 8], 1)
        return scores if logits else scores.sigmoid()

    found = occlusion_map(labels, pictures, 2, target=1, threshold=0 if logits else None)
    assert found.pn.tolist() == [[0, 1], [0, 0]]


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
def test_a_map_in_which_no_cell_stands_out_is_not_painted():
    pictures = torch.zeros(80, 1, 8, 8) + 0.5
    pictures[2:, :, 4:] = 1

    def two_signs(batch):
        return ((batch[:, 0, 0, 0] > 0) | (batch[:, 0, 7, 7] > 0.7)).long()

    found = occlusion_map(two_signs, pictures, 4, target=1)
    assert found.pns.max() == 0.025 and not found.stands_out.any()
    assert found.plot().child_axes[0].get_ylim() == (0, 1)  # the colour bar
