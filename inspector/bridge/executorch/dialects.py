"""Graphs of ExecuTorch's dialects in plain ATen terms.

An edge operator wraps an ATen one, and is read as that. The others have an ATen equivalent, which a copy of the graph
gets in their place. So do the `out=` forms: where a result is put is the memory plan's business.
"""

import operator
from functools import cache
from typing import Any

import torch
from torch import fx

from inspector.bridge.operators import overload_of

aten = torch.ops.aten

_DIM_ORDERED = {"_to_dim_order_copy": "_to_copy", "_clone_dim_order": "clone", "_empty_dim_order": "empty"}
_FORMATS = {(0, 2, 3, 1): torch.channels_last, (0, 2, 3, 4, 1): torch.channels_last_3d}
_ON_NUMBERS = {
    "sym_float": torch.sym_float,
    "sym_max": torch.sym_max,
    "sym_min": torch.sym_min,
    "sym_not": torch.sym_not,
}


def _is_memory(node: Any, name: str) -> bool:
    target = node.target
    return getattr(target, "__module__", "") == "executorch.exir.memory" and target.__name__ == name


def outs_of(node: Any) -> dict[str, Any]:
    """The `out=` arguments of a node, if they are fresh memory."""
    overload = overload_of(node.target)
    names = [formal.name for formal in overload._schema.arguments if formal.is_out] if overload else []
    given = {name: node.kwargs.get(name) for name in names}
    is_fresh = all(isinstance(each, fx.Node) and _is_memory(each, "alloc") for each in given.values())
    return given if is_fresh else {}


def plain_graph(graph: Any) -> Any:
    """The graph itself if there is nothing to translate. Nodes keep their names."""
    calls = {node: call for node in graph.nodes if node.op == "call_function" and (call := _translated(node))}
    if not calls and not any(_is_memory(node, "alloc") for node in graph.nodes):
        return graph
    plain, copies = fx.Graph(), dict[Any, Any]()
    for node in graph.nodes:
        if _is_memory(node, "alloc") or _is_memory(node, "free"):
            continue
        target, args, kwargs = calls.get(node, (node.target, node.args, node.kwargs))
        copy = copies[node] = plain.create_node(node.op, target, *fx.map_arg((args, kwargs), copies.__getitem__))
        copy.name, copy.meta = node.name, node.meta
        # An operator that fills a list returns nothing, and its users read the list.
        copies.update(dict.fromkeys(outs_of(node).values(), copy))
    return plain


def _translated(node: Any) -> tuple[Any, Any, Any] | None:
    if _is_memory(node, "view"):
        return aten.view.default, node.args, node.kwargs
    if (overload := overload_of(node.target)) is None:
        return None
    outs = outs_of(node)
    kwargs = {name: given for name, given in node.kwargs.items() if name not in outs}
    plain = _functional(overload) if outs else overload
    if plain is None:
        return None
    namespace, _, name = plain._schema.name.partition("::")
    if namespace == "dim_order_ops" and name in _DIM_ORDERED:
        order = kwargs.pop("dim_order", None)
        if order and tuple(order) not in _FORMATS and list(order) != sorted(order):
            return None
        if order:
            kwargs["memory_format"] = _FORMATS.get(tuple(order), torch.contiguous_format)
        packet = getattr(aten, _DIM_ORDERED[name])
        plain = packet.memory_format if name == "_empty_dim_order" else packet.default
        names = {formal.name for formal in plain._schema.arguments}
        kwargs = {key: given for key, given in kwargs.items() if key in names}
    elif namespace == "EDGE_DO_NOT_DECOMP":
        plain = getattr(getattr(aten, name, None), plain._overloadname, plain)
    elif namespace == "executorch_prim":
        plain = aten.view.default if name == "et_view" else _ON_NUMBERS.get(name) or getattr(operator, name, plain)
    if plain is overload:
        return None
    return plain, node.args, kwargs | _type_of_out(plain, overload, node) if outs else kwargs


def _type_of_out(plain: Any, out_form: Any, node: Any) -> dict[str, Any]:
    """An `out=` form drops the `dtype` argument, and takes the type from the tensor that it fills."""
    has, had = ({formal.name for formal in each._schema.arguments} for each in (plain, out_form))
    example = node.meta.get("val")
    return {"dtype": example.dtype} if "dtype" in has - had and isinstance(example, torch.Tensor) else {}


@cache
def _functional(out_form: Any) -> Any:
    """The overload that takes the same arguments and returns its results."""

    def signature(overload: Any) -> list[tuple[str, str]]:
        options = ("dtype", "layout", "device", "pin_memory")
        formals = [formal for formal in overload._schema.arguments if not formal.is_out]
        return [(f.name, str(f.type)) for f in formals if not (f.kwarg_only and f.name in options)]

    packet = out_form.overloadpacket
    overloads = (getattr(packet, name) for name in packet.overloads())
    return next((o for o in overloads if not o._schema.is_mutable and signature(o) == signature(out_form)), None)
