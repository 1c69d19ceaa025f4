"""ATen calls as calls of `torch.nn` layers, since FX's fusion looks for those."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn

aten = torch.ops.aten

_CONVOLUTIONS = {aten.conv1d.default: nn.Conv1d, aten.conv2d.default: nn.Conv2d, aten.conv3d.default: nn.Conv3d}
_NORMS = {nn.Conv1d: nn.BatchNorm1d, nn.Conv2d: nn.BatchNorm2d, nn.Conv3d: nn.BatchNorm3d, nn.Linear: nn.BatchNorm1d}
_RANK_TESTS = (aten.dim.default, aten.ne.int)
_RAISING = {"prim::If", "prim::Constant", "prim::RaiseException", "aten::dim", "aten::ne", "aten::format"}


def call_layers(module: Any) -> None:
    """Wherever all the weights of a call are those of one submodule, that submodule becomes the layer."""
    layers: dict[str, tuple[Any, ...]] = {}
    for node in list(module.graph.nodes):
        if node.target in (*_CONVOLUTIONS, aten.linear.default):
            node.args = (*node.args, *(each.default_value for each in node.target._schema.arguments[len(node.args) :]))
        weights = [argument for argument in node.args[1:] if isinstance(argument, fx.Node)]
        owners = {weight.target.rpartition(".")[0] if weight.op == "get_attr" else "" for weight in weights}
        make = _maker(module, node) if len(owners) == 1 and "" not in owners else None
        if make is None:
            continue
        path, settings = owners.pop(), (node.target, fx.node.map_arg(node.args[1:], lambda weight: weight.target))
        if path not in layers:
            owner = module.get_submodule(path)
            layer = make(*fx.node.map_arg(node.args[1:], lambda weight: _weight(module, weight.target)))
            if not _take_over(layer, owner, weights):
                continue
            module.set_submodule(path, layer.eval())
            layers[path] = settings
        if layers[path] == settings:
            node.op, node.target, node.args = "call_module", path, node.args[:1]
            for weight in weights:
                if not weight.users:
                    module.graph.erase_node(weight)
            if layers[path][0] is aten.batch_norm.default:
                _drop_rank_check(node.args[0])
    module.recompile()


def _drop_rank_check(before: Any) -> None:
    """The layer checks its input's rank itself. Left in the graph, that check is a second use, which stops fusion."""
    for rank in [user for user in before.users if user.target is aten.dim.default or _only_raises(user)]:
        reached = [rank]
        for node in reached:
            reached += [user for user in node.users if user not in reached]
        if not rank._erased and all(node.target in _RANK_TESTS or _only_raises(node) for node in reached):
            for node in sorted(reached, reverse=True):
                before.graph.erase_node(node)


def _only_raises(node: Any) -> bool:
    body = getattr(node.target, "body", None)
    kinds = {inner.kind for inner in body.walk()} if body else set()
    return "prim::RaiseException" in kinds and kinds <= _RAISING


def _weight(module: Any, path: str) -> Any:
    owner, _, name = path.rpartition(".")
    return getattr(module.get_submodule(owner), name)


def _take_over(layer: Any, owner: Any, weights: list[Any]) -> bool:
    """Give the layer the submodule's tensors, if they have the names and the order that it knows them by."""
    names = [weight.target.rpartition(".")[2] for weight in weights]
    wanted = [
        name for name in ("weight", "bias", "running_mean", "running_var") if getattr(layer, name, None) is not None
    ]
    if names != wanted or list(owner.children()):
        return False
    layer._buffers.pop("num_batches_tracked", None)
    for name, held in (*owner._parameters.items(), *owner._buffers.items()):
        setattr(layer, name, nn.Parameter(held, requires_grad=False) if name in layer._parameters else held.detach())
    return True


def _maker(module: Any, node: Any) -> Callable[..., Any] | None:
    """What makes the layer of a call, from the call's arguments after the first."""
    if node.target in _CONVOLUTIONS:
        return lambda weight, bias, stride, padding, dilation, groups: _CONVOLUTIONS[node.target](
            *(weight.shape[1] * groups, weight.shape[0], weight.shape[2:], stride, padding, dilation, groups),
            bias=bias is not None,
            device="meta",
        )
    if node.target is aten.linear.default:
        return lambda weight, bias: nn.Linear(*reversed(weight.shape), bias is not None, device="meta")
    if node.target is aten.batch_norm.default and node.args[5] is False and node.args[3] is not None:
        before = node.args[0]
        norm = before.op == "call_module" and _NORMS.get(type(module.get_submodule(before.target)))
        if norm:
            return lambda weight, _, mean, __, ___, momentum, eps, ____: norm(
                len(mean), eps, momentum, weight is not None, device="meta"
            )
    return None
