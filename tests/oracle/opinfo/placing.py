"""Repeating each of PyTorch's operator calls with its tensors split between a GPU and the CPU.

The GPU is a real one, or else fake CUDA tensors. Those let a rank-0 CPU tensor join any operator, so `DeviceCheck` adds
the check that PyTorch generates for the real kernels.
"""

import contextlib
import logging
import warnings
from collections import Counter

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from inspector.errors import RunError
from inspector.ir.device import CUDA
from inspector.ir.schema_table import schema_named
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from tests.oracle.opinfo.conversion import Converter, Foreign, all_arguments
from tests.oracle.opinfo.samples import few_samples
from tests.oracle.opinfo.twins import Twins

RAISES = "raises"


def _schema(function):
    return schema_named(f"{function._schema.name}.{function._overloadname or 'default'}")


class DeviceCheck(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        schema, kwargs = _schema(function), kwargs or {}
        devices = {x.device.type for x in tree_leaves([args, kwargs]) if isinstance(x, torch.Tensor)}
        if schema and "same_device" in schema.tags and len(devices) > 1:
            raise RuntimeError("Expected all tensors to be on the same device")
        return function(*args, **kwargs)


def on_real_gpu(function, leaves, structure, on_gpu):
    moved = [
        x.to("cuda" if at in on_gpu else "cpu", copy=True) if torch.is_tensor(x) else x for at, x in enumerate(leaves)
    ]
    args, kwargs = tree_unflatten(moved, structure)
    return function(*args, **kwargs)


def on_fake_gpu(function, leaves, structure, on_gpu):
    logging.getLogger("torch._subclasses.fake_tensor").setLevel(logging.CRITICAL)
    with torch.inference_mode(False), FakeTensorMode(allow_fallback_kernels=False):
        made = [
            torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cuda" if at in on_gpu else "cpu")
            if torch.is_tensor(x)
            else x
            for at, x in enumerate(leaves)
        ]
        args, kwargs = tree_unflatten(made, structure)
        with DeviceCheck():
            return function(*args, **kwargs)


class Placing(TorchDispatchMode):
    """`disagreements` has, by overload and split, the devices of PyTorch's results and of ours."""

    def __init__(self, on_gpu):
        super().__init__()
        self.tried, self.disagreements, self._on_gpu, self._seen = Counter(), {}, on_gpu, set()
        self._calls = Counter()
        self._twins = Twins(self._check, self._calls)

    def run(self, infos):
        with warnings.catch_warnings(action="ignore"):
            for info in infos:
                for sample in few_samples(info, [torch.float32], 8):
                    with torch.inference_mode(), self, contextlib.suppress(Exception):
                        info.op(sample.input, *sample.args, **sample.kwargs)
            self._twins.from_schemas()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        schema, kwargs = _schema(function), kwargs or {}
        if not schema or not operator_for(schema):
            return function(*args, **kwargs)
        if not schema.is_mutable:
            with self, contextlib.suppress(Exception):
                function.decompose(*args, **kwargs)
        result = self._check(function, args, kwargs)
        self._twins.after(schema, all_arguments(schema, args, kwargs), result)
        return result

    def _check(self, function, args, kwargs):
        leaves, structure = tree_flatten((args, kwargs))
        leaves = [x.clone() if torch.is_tensor(x) else x for x in leaves]
        result = function(*args, **kwargs)  # What raises on the CPU would only assert on the GPU, and end its use.
        self._calls[_schema(function).full_name.removeprefix("aten::")] += 1
        places = [at for at, leaf in enumerate(leaves) if torch.is_tensor(leaf)]
        kind = function, tuple((at, leaves[at].dim() == 0) for at in places)
        if 1 < len(places) < 12 and kind not in self._seen and all(leaves[at].numel() for at in places):
            self._seen.add(kind)
            with contextlib.suppress(Foreign):
                self._try_splits(function, leaves, structure, places)
        return result

    def _try_splits(self, function, leaves, structure, places):
        schema = _schema(function)

        def theirs(on_gpu):
            try:
                found = self._on_gpu(function, leaves, structure, on_gpu)
            except Exception:
                return RAISES
            return [x.device.type for x in tree_leaves(found) if torch.is_tensor(x)]

        def ours(on_gpu):
            convert, copies = Converter(), [x.clone() if torch.is_tensor(x) else x for x in leaves]
            for at in on_gpu:
                convert(copies[at]).device = CUDA
            arguments = convert(all_arguments(schema, *tree_unflatten(copies, structure)))
            try:
                return [x.device.kind for x in tensors_in([operator_for(schema)(arguments, Context())])]
            except (RunError, LookupError, TypeError, ValueError):
                return RAISES

        splits = {tuple(places), *((at,) for at in places), *(tuple(sorted({*places} - {at})) for at in places)}
        answers = {on_gpu: theirs(on_gpu) for on_gpu in splits}
        # Fake tensors have no data, so some operators never run on them.
        if ours(()) == RAISES or all(answer == RAISES for answer in answers.values()):
            return
        for on_gpu, expected in answers.items():
            self.tried[schema.full_name] += 1
            if expected != (found := ours(on_gpu)):
                split = " ".join(("G" if at in on_gpu else "c") + "0" * (not leaves[at].dim()) for at in places)
                self.disagreements[schema.full_name.removeprefix("aten::"), split] = expected, found
