"""Reaching the overloads that no sample calls: from a call of a twin, or else from the schema alone.

Twins share a name or a kernel, as `add.Tensor`, `add_.Scalar` and `add.out` do. A twin's arguments are converted to the
types that the other schema wants, and PyTorch decides whether the call is valid.
"""

import contextlib
import inspect
from collections import Counter, defaultdict

import torch
import torch._inductor.inductor_prims  # These two register operators, which would else depend on the other tests.
import torch.ao.quantization.fx._decomposed
from torch.utils._pytree import tree_leaves, tree_map_only

from inspector.ir import types
from inspector.runtime.operators import functional_name, operator_for, runnable_schemas
from tests.oracle.opinfo.conversion import all_arguments, their_operator

SCHEMAS = [
    schema
    for schema in runnable_schemas()
    # The variadic and the MKLDNN operators of `prim::` read their node, so PyTorch can call them only in a graph.
    if not operator_for(schema).is_builtin
    and their_operator(schema)
    and "MKLDNN" not in schema.name
    and not schema.variadic
]
_CALLS, _TRIES = 4, 40
"""An overload is called until this many calls have been compared, or this many tried."""

_UNCHECKED = {
    f"aten::{name}"
    for name in (
        *("_batch_norm_no_update", "smooth_l1_loss_backward", "mkldnn_rnn_layer_backward"),
        *("_weight_norm_interface_backward", "_weight_norm_differentiable_backward"),
        *("_fused_moving_avg_obs_fq_helper", "_fused_moving_avg_obs_fq_helper_functional"),
        *("grid_sampler_2d_backward", "grid_sampler_3d_backward"),
        "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    )
} | {"quantized_decomposed::fake_quant_per_channel"}
"""PyTorch checks too little in these, and on made-up arguments it computes nonsense or ends the process."""

_MADE_UP = {types.INT: 1, types.FLOAT: 0.5, types.BOOL: False, types.SCALAR: 2, types.COMPLEX: 1j}
_NUMBERS = {
    types.INT: int,
    types.FLOAT: float,
    types.BOOL: bool,
    types.COMPLEX: complex,
    types.SCALAR: lambda number: number,
}


def _kinship(schema):
    name = functional_name(schema.name) or schema.name
    return name.removesuffix("_copy"), inspect.unwrap(operator_for(schema).kernel.function)


_KIN = defaultdict(list)
for _schema in SCHEMAS:
    for _key in _kinship(_schema):
        _KIN[_key].append(_schema)


def _converted(value, wanted):
    """Raises `LookupError` or `TypeError` if the value cannot stand for one of that type."""
    if value is None and types.NONE in types.members(wanted):
        return None
    wanted = types.members(wanted)[0]
    if isinstance(wanted, types.ListType):
        return [_converted(item, wanted.element) for item in (value if isinstance(value, list | tuple) else [value])]
    value = value[0] if isinstance(value, list | tuple) else value
    if wanted == types.TENSOR:
        return value if isinstance(value, torch.Tensor) else torch.tensor(value)
    if wanted in _NUMBERS and isinstance(value, torch.Tensor | int | float | complex | None):
        return _NUMBERS[wanted](value.flatten()[0].item() if isinstance(value, torch.Tensor) else value + 0)
    return value


def _made_up(formal, like):
    if formal.has_default or types.NONE in types.members(formal.type):
        return formal.default
    if formal.name == "dtype":
        return like.dtype
    if formal.type == types.DEVICE:
        return torch.device("cpu")
    element = formal.type.element if isinstance(formal.type, types.ListType) else formal.type
    return _converted(like if element == types.TENSOR else _MADE_UP[element], formal.type)


def _arguments(schema, source, given, results):
    """For `schema`, from the arguments and results of a call of `source`."""
    by_name = dict(zip(source.positions, given, strict=False)) if source else {}
    tensors = [leaf for leaf in tree_leaves([given, results]) if isinstance(leaf, torch.Tensor)]
    outs, arguments = iter(leaf for leaf in tree_leaves(results) if isinstance(leaf, torch.Tensor)), []
    for position, formal in enumerate(schema.arguments):
        is_renamed = source and position < len(given) and source.arguments[position].name not in schema.positions
        if formal.is_out:
            arguments.append(_converted(torch.empty_like(next(outs, tensors[0])), formal.type))
        elif formal.name in by_name and (by_name[formal.name] is not None or formal.has_default):
            arguments.append(_converted(by_name[formal.name], formal.type))
        elif (
            is_renamed
            and formal.name != "dtype"
            and not formal.has_default
            and not source.arguments[position].keyword_only
        ):
            arguments.append(_converted(given[position], formal.type))
        else:
            arguments.append(_made_up(formal, tensors[0]))
    return tree_map_only(torch.Tensor, torch.clone, arguments)


class Twins:
    """`check` runs one call on both sides, and `calls` counts those that it has compared, by overload."""

    def __init__(self, check, calls):
        self._check, self._calls, self._tries = check, calls, Counter()

    def after(self, source, given, results):
        for twin in dict.fromkeys(twin for key in _kinship(source) for twin in _KIN[key]):
            self._try(twin, source, given, results)

    def from_schemas(self):
        """The overloads that are still unreached get the first of a few plain tensors that they take."""
        torch.manual_seed(0)
        tensors = [torch.rand(sizes) for sizes in ((), (1,), (3,), (3, 3), (2, 3, 3), (2, 2, 3, 3), (2, 2, 3, 3, 3))]
        for schema in (schema for schema in SCHEMAS if schema.name not in _UNCHECKED):
            for x in (*tensors, *((x * 3).long() for x in tensors)):
                if not self._calls[_name(schema)]:
                    self._tries[schema] = 0
                    self._try(schema, None, [x], [])

    def _try(self, schema, source, given, results):
        if self._calls[_name(schema)] >= _CALLS or self._tries[schema] >= _TRIES:
            return
        self._tries[schema] += 1
        with contextlib.suppress(AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            named = list(zip(schema.arguments, _arguments(schema, source, given, results), strict=True))
            args, kwargs = [v for a, v in named if not a.keyword_only], {a.name: v for a, v in named if a.keyword_only}
            before = tree_map_only(torch.Tensor, torch.clone, all_arguments(schema, args, kwargs))
            result = self._check(their_operator(schema), args, kwargs)
            if not schema.is_mutable:
                self.after(schema, before, result)


def _name(schema):
    return schema.full_name.removeprefix("aten::")
