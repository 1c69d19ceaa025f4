"""Catching the operator calls that PyTorch makes, and repeating each on our kernels."""

import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from inspector.analysis.effects import true_schema
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.families import Family, family_of
from inspector.ir.schema_table import schema_named
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from tests.oracle.opinfo.comparing import differences, value_difference
from tests.oracle.opinfo.conversion import Converter, Foreign, all_arguments
from tests.runtime.rule_audit import audit, described

_LARGEST = 200_000
"""Calls on more elements than this add time and nothing else."""

_FREE_IN_TIES = {
    *(f"aten::{name}.default" for name in ("topk", "mode", "kthvalue", "sort", "argsort")),
    *("aten::median.dim", "aten::nanmedian.dim"),
}
"""PyTorch does not say which of several equal elements these give the index of."""

_HIDDEN = "the alias analysis takes a result for fresh that is not"
_TORCH_ERRORS = (RuntimeError, AttributeError, IndexError, TypeError, ValueError)
_REFUSALS = (RunError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Fault:
    operator: str
    aspect: str
    dtype: str
    detail: str = field(compare=False)

    def __str__(self):
        return f"{self.operator} {self.aspect} {self.dtype}: {self.detail}"


class Replay(TorchDispatchMode):
    """In inference mode, operators such as `conv2d` arrive whole. Each is checked, and then what it is made of.

    With `only`, the operators whose names hold that text are checked, and the rest are left to PyTorch.
    """

    def __init__(self, only=""):
        super().__init__()
        self.calls, self.failed_calls, self.missing, self.faults = Counter(), Counter(), set(), set()
        self.only, self.expects_errors, self.twins = only, False, None

    def run(self, function, /, *args, **kwargs):
        with torch.inference_mode(), self, contextlib.suppress(*_TORCH_ERRORS):
            function(*args, **kwargs)

    def run_backward(self, function, /, *args, **kwargs):
        """The gradients of all inputs that ask for one, and then of the first alone."""
        with contextlib.suppress(*_TORCH_ERRORS):
            results, inputs = _differentiable(function(*args, **kwargs)), _differentiable([args, kwargs])
            upstream = list(map(torch.randn_like, results))
            with self:
                for wanted in (inputs, inputs[:1])[: len(inputs)]:
                    torch.autograd.grad(results, wanted, upstream, retain_graph=True, allow_unused=True)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if self.only not in function._schema.name:
            return function(*args, **kwargs)
        schema = schema_named(f"{function._schema.name}.{function._overloadname}")
        if schema and not schema.is_mutable and not self.expects_errors and not self.only:
            with self, contextlib.suppress(Exception):
                function.decompose(*args, **kwargs)
        if not schema or not operator_for(schema):
            self.missing.add(function._schema.name)
            result = function(*args, **kwargs)
            if schema and _hides_aliasing(schema, *map(_storages_only, ([args, kwargs], result))):
                self.faults.add(Fault(schema.full_name.removeprefix("aten::"), "aliasing", "any", _HIDDEN))
            return result
        result = self.check(function, args, kwargs)
        if self.twins:
            self.twins.after(schema, all_arguments(schema, args, kwargs), result)
        return result

    def check(self, function, args, kwargs):
        """Make one call on both sides, and return PyTorch's result."""
        schema = schema_named(f"{function._schema.name}.{function._overloadname or 'default'}")
        operator = operator_for(schema)
        given = all_arguments(schema, args, kwargs)
        try:
            ours = Converter()(given)
        except Foreign:
            return function(*args, **kwargs)
        if any(x.numel > _LARGEST for x in tensors_in(ours)):
            return function(*args, **kwargs)
        state = torch.get_rng_state() if "nondeterministic_seeded" in schema.tags else None
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            if self.expects_errors:
                self._record(operator, ours, _unrefused(operator, ours, error))
            raise
        is_random = state is not None and not torch.equal(state, torch.get_rng_state())
        with contextlib.suppress(Foreign):
            convert = Converter()
            has_values = not is_random and family_of(schema.name) is not Family.UNINITIALIZED
            self._record(operator, ours, _compared(operator, ours, convert(given), convert(result), has_values))
        return result

    def _record(self, operator, arguments, found):
        name = operator.schema.full_name.removeprefix("aten::")
        dtype = next((str(x.dtype) for x in tensors_in(arguments)), "none")
        call = f"{name}{tuple(arguments)}"[:400]
        faults = {Fault(name, aspect, dtype, f"{how} in {call}") for aspect, how in found}
        self.calls[name] += 1
        self.failed_calls[name] += bool(faults)
        self.faults |= faults


def _differentiable(values):
    return [x for x in tree_leaves(values) if isinstance(x, torch.Tensor) and x.requires_grad]


def _call(operator, arguments):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return operator(arguments, Context())


def _unrefused(operator, arguments, error):
    with contextlib.suppress(*_REFUSALS):
        _call(operator, arguments)
        yield "accepts", f"PyTorch says {str(error)[:100]!r}"


def _compared(operator, arguments, their_arguments, expected, has_values):
    known = described(arguments)
    try:
        result = _call(operator, arguments)
    except _REFUSALS as error:
        yield "raises", repr(error)
        return
    if operator.schema.full_name in _FREE_IN_TIES:
        dim = arguments[operator.schema.positions["dim"]]
        _accept_ties(arguments[0], dim, tensors_in(result)[-1], tensors_in(expected)[-1])
    # The other results of `embedding_bag` serve gradients, and PyTorch's fast paths leave them empty.
    is_bag = family_of(operator.schema.name) is Family.EMBEDDING and len(operator.schema.results) > 1
    compared = (result[0], expected[0]) if is_bag else (result, expected)
    yield from differences(*compared, arguments, their_arguments, has_values)
    for ours, theirs in zip(tensors_in(arguments), tensors_in(their_arguments), strict=True):
        if is_bag and operator.targets:
            break
        if has_values and ours.sizes == theirs.sizes and (wrong := value_difference(ours, theirs)):
            yield "values", f"an argument ends as {wrong}"
    if _hides_aliasing(operator.schema, arguments, result):
        yield "aliasing", _HIDDEN
    if wrong := audit(operator, known, result, seed=len(repr(known))):
        yield "rule", wrong


def _storages_only(values):
    """Stand-ins for PyTorch's tensors, which share a storage where those do."""

    def stand_in(x):
        has_storage = x.layout == torch.strided and torch._C._has_storage(x) and x.numel()
        return Tensor(x.untyped_storage()._cdata, 0, (), (), DType.UINT8) if has_storage else None

    return tree_map_only(torch.Tensor, stand_in, values)


def _hides_aliasing(schema, arguments, result):
    declared = true_schema(schema).results
    storages = {x.storage for x in tensors_in(arguments)}
    parts = result if len(declared) > 1 else [result]
    return any(
        not formal.alias and any(x.storage in storages for x in tensors_in(part))
        for formal, part in zip(declared, parts, strict=False)
    )


def _accept_ties(x, dim, ours, theirs):
    """Any indices will do if they point at the same values as PyTorch's."""
    if not x.rank or ours.sizes != theirs.sizes:
        return
    picked = [
        np.take_along_axis(x.to_numpy(), at.array if at.rank == x.rank else np.expand_dims(at.array, dim), dim)
        for at in (ours, theirs)
    ]
    if np.array_equal(*picked, equal_nan=True):
        theirs.writable()[...] = ours.array
