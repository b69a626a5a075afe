"""A stand-in for a GPU: tensors that claim to be on another device, and compute on the CPU.

It is as strict as the strictest real device. It refuses to mix its tensors with the host's, and has
the gaps of Apple's MPS. It cannot show that a real device's kernels are right, or their speed.
"""

import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, HOST = torch.device("meta"), torch.device("cpu")
MAY_MIX = {"index", "index_put_", "_index_put_impl_", "copy_"}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        assert held.dtype != torch.float64, "MPS has no float64"
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


def refuse_what_a_device_would(name, args, tensors):
    on_host = [each for each in tensors if each.ndim and not isinstance(each, Remote)]
    assert name in MAY_MIX or not on_host, f"{name} mixes devices"
    assert "embedding_bag" not in name, "older versions of torch lack embedding_bag on MPS"
    if name.startswith("index_add"):
        assert args[0].is_contiguous() and args[3].is_contiguous(), "index_add needs plain strides"
    if "batch_norm_backward" in name:
        assert args[1].is_contiguous(), "BatchNorm's backward pass needs plain strides"


def run(operation, args, kwargs):
    name, target = operation.overloadpacket.__name__, kwargs.get("device")
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    remote = any(isinstance(each, Remote) for each in tensors)
    if remote:
        refuse_what_a_device_would(name, args, tensors)
    given, named = tree_map_only(Remote, lambda each: each.held, (args, kwargs))
    with torch._C.DisableTorchFunction():
        result = operation(*given, **named | ({} if target is None else {"device": HOST}))
    if name.endswith("_") and operation._schema.is_mutable:
        return args[0] if operation._schema.returns else None
    stays = remote if target is None else target == DEVICE
    return tree_map_only(torch.Tensor, Remote, result) if stays else result


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if not operation.is_view and any(isinstance(each, Remote) for each in tree_leaves(args)):
            self.counts[operation.overloadpacket.__name__] += 1
        return run(operation, args, kwargs or {})


class Transfers(TorchFunctionMode):
    """The calls that move data without passing through the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        remote = bool(args) and isinstance(args[0], Remote)
        if name == "tolist" and remote:
            return args[0].held.tolist()
        if name == "new_tensor" and remote:
            return Remote(args[0].held.new_tensor(*args[1:], **kwargs))
        if name in ("tensor", "as_tensor") and kwargs.get("device") == DEVICE and not remote:
            return Remote(function(*args, **kwargs | {"device": HOST}))
        if name in ("__getitem__", "__setitem__") and remote:
            args = args[0], tree_map_only(np.ndarray, torch.tensor, args[1]), *args[2:]
        return function(*args, **kwargs)


@contextmanager
def second_device():
    """Within the block, device="mps" means the stand-in. Yields the count of each operation."""
    from pcfs_nb.core._tensors import resolve_device

    def resolve(device="auto"):
        return DEVICE if device in ("mps", "meta", DEVICE) else resolve_device(device)

    with pytest.MonkeyPatch.context() as patch, Transfers(), Kernels() as kernels:
        for name, module in list(sys.modules.items()):
            if name.startswith("pcfs_nb.") and vars(module).get("resolve_device") is resolve_device:
                patch.setattr(module, "resolve_device", resolve)
        yield kernels.counts
