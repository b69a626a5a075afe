import pickle

import numpy as np
import pytest
import torch
from second_device import DEVICE, second_device
from torch import nn

from pcfs_nb import occlusion_map, occlusion_trial
from pcfs_nb.core._tensors import seeded_torch, torch_rng
from pcfs_nb.vision._masks import FILLS, _kernel
from pcfs_nb.vision.animals import make_animals
from pcfs_nb.vision.cnn import load_cnn, train_cnn
from pcfs_nb.vision.exported import load_exported

IMAGES = torch.randn(24, 3, 12, 16, generator=torch_rng(0))
PART = {"part": (1, 2, 6, 7)}


@pytest.fixture(autouse=True)
def forget_kernels():
    """The stand-in shares its name with the meta device, whose tensors other tests cache."""
    _kernel.cache_clear()
    yield
    _kernel.cache_clear()


def network(outputs=2):
    with seeded_torch(0):
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten()
        model = nn.Sequential(*layers, nn.Linear(4 * 10 * 14, outputs)).eval()
    model[-1].bias.data -= model(IMAGES).detach().mean(0)  # so that both classes occur
    return model.train()


@pytest.mark.parametrize("fill", [1.0, *FILLS, lambda images, masks: -images])
def test_a_second_device_gives_the_cpus_trial_and_map(fill):
    model, options = network(), {"fill": fill, "batch_size": 16}
    trial = occlusion_trial(model, IMAGES, PART, device="cpu", **options)
    heat = occlusion_map(model, IMAGES, 2, device="cpu", **options)
    with second_device() as counts:
        other_trial = occlusion_trial(model, IMAGES, PART, device="mps", **options)
        other_heat = occlusion_map(model, IMAGES, 2, device="mps", **options)
    assert counts["convolution"] == 2 * 3 + 5 + 3 and not counts["_local_scalar_dense"]
    assert trial.to_frame()["pns"].item() > 0 and other_trial.to_frame().equals(trial.to_frame())
    assert heat.pns.any() and np.array_equal(other_heat.covered, heat.covered)
    np.testing.assert_allclose(other_heat.score_drop, heat.score_drop, atol=1e-5)
    assert b"Remote" not in pickle.dumps((other_trial, other_heat))
    assert model.training and model[0].weight.device.type == "cpu"


def test_a_second_device_gets_neither_doubles_nor_channels_last():
    model, layouts = network(outputs=1), []
    from_pillow = np.moveaxis(IMAGES.movedim(1, -1).contiguous().double().numpy(), -1, 1)
    cpu = occlusion_map(model, IMAGES, 2, device="cpu")
    model.register_forward_pre_hook(lambda _, given: layouts.append(given[0].is_contiguous()))
    with second_device():
        other = occlusion_map(model, torch.from_numpy(from_pillow), 2, device="mps")
    assert layouts == [True] * 5 and cpu.pns.any() and np.array_equal(other.covered, cpu.covered)


def test_an_exported_model_runs_on_a_second_device(tmp_path):
    torch.export.save(torch.export.export(network().eval(), (IMAGES[:5],)), tmp_path / "m.pt2")
    model = load_exported(tmp_path / "m.pt2", ["cat", "dog"], mean=0.1, std=0.9)
    cpu = occlusion_map(model, IMAGES[:8], 2, device="cpu")
    with second_device() as counts:
        other = occlusion_map(model, IMAGES[:8], 2, device="mps")
    assert counts["convolution"] and cpu.pns.any() and np.array_equal(other.covered, cpu.covered)


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
def test_training_resumes_on_a_second_device_as_on_the_cpu(tmp_path):
    images, labels, _ = make_animals(30, random_state=0)
    images, path = images.contiguous(memory_format=torch.channels_last), tmp_path / "m.safetensors"
    data = {"images": images[:20], "labels": labels[:20], "validation": (images[20:], labels[20:])}
    data |= {"width": 2, "random_state": 0}
    cpu = train_cnn(**data, epochs=2, device="cpu")
    train_cnn(**data, epochs=1, device="cpu", checkpoint=path)
    with second_device() as counts:
        other = train_cnn(**data, epochs=2, device="mps", checkpoint=path)
    assert counts["native_batch_norm_backward"] == 8
    np.testing.assert_allclose(other.history, cpu.history, atol=1e-3)
    torch.testing.assert_close(load_cnn(path).state_dict(), other.state_dict(), rtol=0, atol=0)


def test_auto_keeps_pictures_off_mps(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    images, labels, _ = make_animals(20, random_state=0)
    model = train_cnn(images, labels, validation=(images, labels), epochs=1, width=2)
    assert next(model.parameters()).device.type == "cpu"
    assert occlusion_trial(network(), IMAGES, PART).settings["device"] == "cpu"
    assert occlusion_map(network(), IMAGES, 2).settings["device"] == "cpu"


def test_auto_runs_a_function_where_its_pictures_are():
    with second_device():
        result = occlusion_map(lambda images: images[:, 0, 0, 0] > 0, IMAGES.to(DEVICE), 2)
    assert result.settings["device"] == str(DEVICE) and result.pn.tolist() == [[1, 0], [0, 0]]
