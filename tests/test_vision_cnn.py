import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from pcfs_nb import occlusion_trial
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.vision import cnn
from pcfs_nb.vision.animals import make_animals
from pcfs_nb.vision.cnn import CNN, load_cnn, train_cnn

FORMATS = Path(__file__).parent / "formats"
IMAGES, LABELS, _ = make_animals(60, random_state=0)
SMALL = {
    "images": IMAGES[:40],
    "labels": LABELS[:40],
    "validation": (IMAGES[40:], LABELS[40:]),
    "epochs": 2,
    "width": 2,
    "device": "cpu",
    "random_state": 0,
}


def same_weights(one, other):
    return all(value.equal(other.state_dict()[name]) for name, value in one.state_dict().items())


def test_a_seed_fixes_the_weights_and_leaves_the_global_generator_alone(capsys):
    before = torch.get_rng_state()
    first, again, other = (train_cnn(**SMALL | {"random_state": seed}) for seed in (0, 0, 1))
    assert same_weights(first, again) and not same_weights(first, other)
    assert torch.get_rng_state().equal(before) and capsys.readouterr() == ("", "")


def test_progress_goes_to_standard_error(capsys):
    train_cnn(**SMALL, progress=True)
    out, err = capsys.readouterr()
    assert not out and "epoch 2 of 2" in err


def test_the_best_epoch_is_kept_and_not_the_last(monkeypatch, tmp_path):
    def scripted(*accuracies):
        rows = iter({"validation_loss": 1.0, "validation_accuracy": a} for a in accuracies)
        monkeypatch.setattr(cnn, "_validate", lambda *_: next(rows))
        return train_cnn(**SMALL | {"epochs": len(accuracies)}, checkpoint=path)

    path = None
    second = scripted(0.5, 0.9)
    path = tmp_path / "model.safetensors"
    assert same_weights(scripted(0.5, 0.9, 0.7), second) and same_weights(load_cnn(path), second)
    path = None
    assert not same_weights(scripted(0.5, 0.9, 0.95), second)


def test_an_interrupted_run_resumes_to_the_same_weights(monkeypatch, tmp_path):
    path, augment, steps = tmp_path / "model.safetensors", cnn._augment, []

    def interrupted(*arguments):
        steps.append(1)
        if len(steps) == 4:  # the middle of the second epoch
            raise KeyboardInterrupt
        return augment(*arguments)

    expected = train_cnn(**SMALL)
    monkeypatch.setattr(cnn, "_augment", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_cnn(**SMALL, checkpoint=path)
    resumed = train_cnn(**SMALL, checkpoint=path)
    assert len(steps) == 6 and list(tmp_path.iterdir()) == [path]
    assert same_weights(resumed, expected) and resumed.history.equals(expected.history)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": IMAGES[:40].flip(2)}, "its pictures"),
        ({"labels": 1 - LABELS[:40]}, "its labels"),
        ({"random_state": 1}, "its seed"),
        ({"width": 3}, "its width"),
        ({"epochs": 1}, "2 epochs already"),
    ],
)
def test_another_runs_checkpoint_is_neither_used_nor_replaced(tmp_path, change, message):
    path = tmp_path / "model.safetensors"
    train_cnn(**SMALL, checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(InputError, match=message):
        train_cnn(**SMALL | change, checkpoint=path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.ones(40)}, "at least two"),
        ({"labels": LABELS}, "one label for each of 40"),
        ({"validation": (IMAGES[:2], [0, 7])}, "every class of the validation"),
        ({"images": IMAGES[:40, :, :8]}, "at least 32 pixels"),
        ({"images": IMAGES[:40] * torch.nan}, "not finite"),
        ({"images": IMAGES[:40].movedim(1, -1)}, "channels last"),
        ({"validation": (IMAGES[40:, :1], LABELS[40:])}, "Prepare them alike"),
        ({"validation": (IMAGES[40:] * 255, LABELS[40:])}, "Prepare them alike"),
        ({"epochs": 0}, "epochs"),
    ],
)
def test_a_mistake_gets_a_clear_error(change, message):
    with pytest.raises(InputError, match=message):
        train_cnn(**SMALL | change)


def test_grey_arrays_named_classes_and_a_last_batch_of_one_train():
    grey, names = IMAGES[:, :1].double().numpy(), np.array(["a", "b", "c"] * 20)
    model = train_cnn(grey[:41], names[:41], validation=(grey[41:], names[41:]), epochs=1, width=2)
    assert model.classes == ["a", "b", "c"] and model(IMAGES[:5, :1]).shape == (5, 3)


def test_a_checkpoint_saved_in_format_1_opens_without_unpickling(monkeypatch):
    for module, name in [(pickle, "load"), (pickle, "loads"), (torch, "load")]:
        monkeypatch.delattr(module, name)
    model = load_cnn(FORMATS / "cnn-v1.safetensors")
    ramp = torch.linspace(0, 1, 3 * 32 * 32).reshape(1, 3, 32, 32)
    then = json.loads((FORMATS / "cnn-v1-scores.json").read_text())
    assert model(ramp)[0].tolist() == pytest.approx(then, abs=1e-4)
    assert model.classes == [0, 1] and len(model.history) == 3 and not model.training


@pytest.mark.parametrize("name", ["cnn-v1", "cnn-v1-checksum"])
@pytest.mark.parametrize(("start", "stop"), [(0, 0.5), (0.25, 0.75), (0.5, 1), (0.6, 0.65)])
def test_a_checkpoint_with_zeroed_bytes_is_refused(tmp_path, name, start, stop):
    path = FORMATS / f"{name}.safetensors"
    assert load_cnn(path).classes == [0, 1]
    data = np.fromfile(path, np.uint8)
    tensors = data[8 + int(data[:8].view("<u8")[0]) :]
    tensors[int(start * len(tensors)) : int(stop * len(tensors))] = 0
    data.tofile(tmp_path / "zeroed.safetensors")
    with pytest.raises(InputError, match="damaged"):
        load_cnn(tmp_path / "zeroed.safetensors")


def test_one_changed_bit_or_class_fails_the_checksum(tmp_path):
    path = tmp_path / "model.safetensors"
    train_cnn(**SMALL | {"epochs": 1}, checkpoint=path)
    whole = path.read_bytes()
    for damaged in (
        whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
        whole.replace(b"[0, 1]", b"[1, 0]", 1),
    ):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_cnn(path)


@pytest.mark.filterwarnings("ignore:The model recognises none")
def test_a_network_is_not_given_pictures_on_another_scale(tmp_path):
    as_bytes, nose = (IMAGES * 255).byte(), {"nose": (12, 16, 20, 24)}
    with pytest.raises(InputError, match="images / 255"):
        occlusion_trial(load_cnn(FORMATS / "cnn-v1-checksum.safetensors"), as_bytes, nose)
    with pytest.warns(PCFSWarning, match="Divide by 255"):
        occlusion_trial(load_cnn(FORMATS / "cnn-v1.safetensors"), as_bytes, nose)

    data = {"images": as_bytes[:40], "validation": (as_bytes[40:], LABELS[40:]), "epochs": 1}
    model = train_cnn(**SMALL | data)
    assert len(occlusion_trial(model, as_bytes, nose).intact) == 60
    with pytest.raises(InputError, match=r"images \* 255"):
        occlusion_trial(model, IMAGES, nose)


@pytest.mark.parametrize(("device", "channels_last"), [("cpu", True), ("meta", False)])
def test_channels_last_is_kept_from_devices_that_may_get_it_wrong(device, channels_last):
    model, layouts = CNN([0, 1], (3, 32, 32), width=2).to(device), []
    model.layers.register_forward_pre_hook(lambda _, given: layouts.append(given[0].stride(1) == 1))
    model(IMAGES[:2].to(device, memory_format=torch.channels_last))
    assert layouts == [channels_last]


def test_another_file_is_not_taken_for_a_checkpoint(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(InputError, match="no checkpoint at"):
        load_cnn(path)
    torch.save({"weight": torch.ones(1)}, path)
    with pytest.raises(InputError, match="not a checkpoint"):
        load_cnn(path)
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(InputError, match="not a checkpoint"):
        load_cnn(path)
    save_file({"weight": torch.ones(1)}, path, {"pcfs_nb": '{"format_version": 2}'})
    with pytest.raises(InputError, match="newer"):
        load_cnn(path)


def test_an_epoch_never_reads_from_the_device():
    # Tensors on the meta device have no values, so any read, or any tensor left behind, raises.
    model = CNN([0, 1], (3, 32, 32), width=1).to("meta")
    optimizer = torch.optim.SGD(model.parameters())
    steps, rng = [np.arange(20)], np.random.default_rng(0)
    assert cnn._train_epoch(model, optimizer, IMAGES, LABELS, steps, rng)[1].is_meta


@pytest.mark.gpu
def test_a_network_trained_on_a_gpu_finds_the_nose_on_a_cpu(tmp_path):
    images, labels, _ = make_animals(800, random_state=0)
    data = {"images": images[:600], "labels": labels[:600]}
    data |= {"validation": (images[600:], labels[600:]), "checkpoint": tmp_path / "m.safetensors"}
    gpu = "cuda" if torch.cuda.is_available() else "mps"
    train_cnn(**data, epochs=2, device="cpu", random_state=0)
    model = train_cnn(**data, epochs=6, device=gpu, random_state=0)
    assert same_weights(model, load_cnn(data["checkpoint"]))

    faces, _, masks = make_animals(100, part_rate=1, random_state=1)
    pns = occlusion_trial(model, faces, masks, fill="inpaint", device="cpu").to_frame()["pns"]
    assert pns["nose"] > 0.9 and pns["spot"] < 0.1


@pytest.mark.gpu
def test_cuda_waits_no_more_often_for_more_batches():
    if not torch.cuda.is_available():
        pytest.skip("only CUDA can report when it waits")

    def waits(batch_size):
        options = {"batch_size": batch_size, "device": "cuda"}
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                model = train_cnn(**SMALL | options | {"epochs": 1})
                occlusion_trial(model, IMAGES, {"nose": (12, 16, 20, 24)}, fill="blur", **options)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchroniz" in str(warning.message) for warning in caught)

    waits(20)  # the first call also loads kernels
    assert 0 < waits(4) == waits(20)
