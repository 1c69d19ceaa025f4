"""A live observer as an `inspector::observe` node, which passes its tensor on and carries the range seen so far."""

from typing import Any

import torch

from inspector.bridge.values import Exchange
from inspector.ir.graph import Value
from inspector.passes.quantization.operators import OBSERVE as OBSERVE


def is_observer(module: Any) -> bool:
    """torchao's or `torch.ao`'s. One whose `forward` is the user's own may change the tensor, and so is none."""
    if not any(base.__name__ == "ObserverBase" for base in type(module).__mro__):
        return False
    return str(type(module).forward.__module__).startswith(("torchao.", "torch.ao."))


def observes(now: Value, was: Value) -> bool:
    """Whether one value is another, passed on by observers."""
    while now.node.kind == OBSERVE and now is not was:
        now = now.node.inputs[0]
    return now is was


def observed_layer(node: Any) -> Any:
    """For an observer's node, which names no module: the one whose result it sees, or else whose weight or input."""
    if node.op != "call_module" or not node.target.startswith("activation_post_process"):
        return None
    source = node.args[0]
    layers = (source,) if source.op == "call_function" else (user for user in node.users if user.op == "call_function")
    return next(iter(layers), None)


def attributes_of(observer: Any, exchange: Exchange) -> dict[str, Any]:
    attributes = {"observer": type(observer).__name__, "dtype": str(observer.dtype).removeprefix("torch.")}
    low, high = (getattr(observer, name, None) for name in ("min_val", "max_val"))
    if not isinstance(low, torch.Tensor) or not isinstance(high, torch.Tensor) or not low.numel():
        return attributes
    if low.numel() > 1:
        return attributes | {"min": exchange.ours(low.detach()), "max": exchange.ours(high.detach())}
    return attributes | {"min": low.item(), "max": high.item()} if low.item() <= high.item() else attributes
