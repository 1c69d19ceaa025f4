"""Repeating each of PyTorch's operator calls with its tensors split between a real GPU and the CPU."""

import contextlib
import warnings
from collections import defaultdict
from itertools import islice

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from inspector.errors import RunError
from inspector.ir.device import CUDA
from inspector.ir.schema_table import schema_named
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from tests.oracle.opinfo.conversion import Converter, all_arguments

_SAMPLES, _CALLS_OF_A_KIND = 30, 2


class Placing(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.tried, self.disagreements, self._seen = 0, {}, defaultdict(int)

    def run(self, info):
        dtypes = info.supported_dtypes("cpu") & info.supported_dtypes("cuda")
        dtype = next((each for each in (torch.float32, torch.int64) if each in dtypes), None)
        for sample in islice(info.sample_inputs("cpu", dtype), _SAMPLES) if dtype else ():
            for function in filter(None, (info.op, info.inplace_variant)):
                with (
                    warnings.catch_warnings(action="ignore"),
                    torch.inference_mode(),
                    self,
                    contextlib.suppress(Exception),
                ):
                    function(sample.input, *sample.args, **sample.kwargs)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        schema = schema_named(f"{function._schema.name}.{function._overloadname}")
        leaves, structure = tree_flatten((args, kwargs))
        places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        kind = function, tuple((index, leaves[index].dim() == 0) for index in places)
        result = function(*args, **kwargs)  # What raises on the CPU would only assert on the GPU, and end its use.
        if schema and operator_for(schema) and 0 < len(places) < 8 and all(leaves[at].numel() for at in places):
            self._seen[kind] += 1
            if self._seen[kind] <= _CALLS_OF_A_KIND:
                with contextlib.suppress(Exception):
                    self._try_splits(function, schema, leaves, structure, places)
        return result

    def _try_splits(self, function, schema, leaves, structure, places):
        def theirs(on_gpu):
            moved = [
                x.to("cuda" if at in on_gpu else "cpu", copy=True) if at in places else x for at, x in enumerate(leaves)
            ]
            args, kwargs = tree_unflatten(moved, structure)
            try:
                found = function(*args, **kwargs)
            except (RuntimeError, ValueError, TypeError):
                return "raises"
            return [x.device.type for x in tree_leaves(found) if isinstance(x, torch.Tensor)]

        def ours(on_gpu):
            convert = Converter()
            copies = [x.clone() if at in places else x for at, x in enumerate(leaves)]
            for at in on_gpu:
                convert(copies[at]).device = CUDA
            arguments = convert(all_arguments(schema, *tree_unflatten(copies, structure)))
            try:
                return [x.device.kind for x in tensors_in([operator_for(schema)(arguments, Context())])]
            except RunError:
                return "raises"

        if ours(()) == "raises":
            return
        for on_gpu in {tuple(places), *((at,) for at in places), *(tuple(set(places) - {at}) for at in places)} - {()}:
            expected, found = theirs(on_gpu), ours(on_gpu)
            self.tried += 1
            if expected != found:
                split = " ".join(("G" if at in on_gpu else "c") + "0" * (not leaves[at].dim()) for at in places)
                self.disagreements[schema.full_name.removeprefix("aten::"), split] = expected, found
