"""`torch.vmap` as export and Dynamo leave it in a graph: nodes that add and remove batch dimensions.

Our value for a batched tensor has its batch dimensions in front, the outermost level first. A call on such values is
traced under `vmap`, which shows the operators that PyTorch's batching rules use.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from inspector.bridge.fx.symbols import flat, mapped
from inspector.errors import InspectorError

Levels = tuple[int, ...]

_BOOKKEEPING = ("lazy_load_decompositions", "_vmap_increment_nesting", "_vmap_decrement_nesting")


def functorch_name(node: Any) -> str:
    """Empty unless the node is one of functorch's, which change PyTorch's state and must never be run alone."""
    is_functorch = node.op == "call_function" and "._functorch" in (getattr(node.target, "__module__", None) or "")
    return node.target.__name__ if is_functorch else ""


def physical_call(name: str, target: Any, given: Any, levels: Sequence[Levels]) -> tuple[Any, Levels] | None:
    """A function that does to whole tensors what a node does to batched ones, and the levels of its result.

    `levels` has those of each leaf of `given`. None for a node that only opens or closes a level.
    """
    if name in _BOOKKEEPING:
        return None
    if name == "_add_batch_dim":
        outer = len(levels[0])
        return lambda x, dim, _: x.movedim(dim + outer if dim >= 0 else dim, outer), (*levels[0], given[0][2])
    if name == "_remove_batch_dim":
        kept = tuple(level for level in levels[0] if level != given[0][1])

        def remove(x: Any, _: int, size: int, dim: int) -> Any:
            whole = (
                x
                if kept != levels[0]
                else x.unsqueeze(len(kept)).expand(*x.shape[: len(kept)], size, *x.shape[len(kept) :])
            )
            return whole.movedim(len(kept), dim + len(kept) if dim >= 0 else dim)

        return remove, kept
    if name:
        raise InspectorError(f"of the transforms of torch.func only vmap can be read, and this graph calls {name}")
    every = tuple(sorted({level for each in levels for level in each}))
    return _mapped_over(target, levels, every), every


def _mapped_over(target: Callable[..., Any], levels: Sequence[Levels], every: Levels) -> Callable[..., Any]:
    def batched(*arguments: Any, **keywords: Any) -> Any:
        leaves = list(flat((arguments, keywords)))
        places = [index for index, each in enumerate(levels) if each]

        def call(*tensors: Any) -> Any:
            inner = dict(zip(places, tensors, strict=True))
            each = iter(inner.get(index, leaf) for index, leaf in enumerate(leaves))
            positional, named = mapped((arguments, keywords), lambda _: next(each))
            result = target(*positional, **named)
            return () if result is None else result

        for level in reversed(every):
            call = torch.vmap(call, tuple(0 if level in levels[index] else None for index in places))
        return call(*(leaves[index] for index in places))

    batched.__name__ = f"vmap_{getattr(target, '__name__', 'call')}"
    return batched
