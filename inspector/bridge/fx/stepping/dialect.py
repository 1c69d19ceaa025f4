"""Spelling a graph of ATen operators as the user's own traced graph spells them.

A pass that was written for `symbolic_trace` looks for `torch.add`, `operator.mul`, `x.relu()` or an `nn.Conv2d`. On a
variant of ATen operators it would never fire.
"""

import inspect
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import fx, nn
from torch.nn import functional

from inspector.bridge.values import cloned

_SYNONYMS = {"truediv": "div", "floordiv": "floordivide", "mod": "remainder", "concat": "cat", "clip": "clamp"}
_WEIGHTS = ("weight", "bias", "running_mean", "running_var")


class Spelling(NamedTuple):
    """One way to call an operator. A layer's target is its class."""

    op: str
    target: Any
    positional: int | None = None
    """How many arguments go by position; None for all that may."""
    unpacks: bool = False
    """A list is given item by item, as in `x.view(2, 3)`."""


Dialect = dict[str, list[Spelling]]
"""By the operator's name, in small letters and without underscores."""


def dialect_of(module: Any) -> Dialect:
    """Empty for a graph of ATen operators."""
    dialect: Dialect = {}
    for node in module.graph.nodes:
        if node.op == "call_module":
            layer = type(module.get_submodule(node.target))
            name, spelling = re.sub(r"(?<=Norm)\dd", "", layer.__name__), Spelling(node.op, layer)
        elif node.op in ("call_function", "call_method"):
            if isinstance(node.target, torch._ops.OperatorBase):
                return {}
            name = getattr(node.target, "__name__", str(node.target))
            unpacks = len(node.args) > 1 and not any(isinstance(each, list | tuple) for each in node.args)
            spelling = Spelling(node.op, node.target, len(node.args) if node.kwargs else None, unpacks)
        else:
            continue
        if spelling not in dialect.setdefault(_key(name), []):
            dialect[_key(name)].append(spelling)
    return dialect


def respell(module: Any, dialect: Dialect, samples: Sequence[Any]) -> None:
    """Each call takes the first spelling that gives its result on the samples, and stays as it is if none does."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        _Respeller(module, dialect).run(*cloned(list(samples)))
    for node in module.graph.find_nodes(op="get_attr"):
        if not node.users:
            module.graph.erase_node(node)
    module.recompile()


def _key(name: str) -> str:
    key = name.replace("_", "").lower()
    return _SYNONYMS.get(key, key)


class _Respeller(fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, dialect: Dialect) -> None:
        super().__init__(module, garbage_collect_values=False)
        self._dialect = dialect

    def run_node(self, node: Any) -> Any:
        if isinstance(node.target, torch._ops.OpOverload):
            wanted = self._result(node.target, node.args, node.kwargs)
            for spelling in self._spellings(node.target.overloadpacket.__name__):
                try:
                    callee, args, kwargs = self._call(node, spelling)
                    torch.testing.assert_close(
                        self._result(callee, args, kwargs), wanted, rtol=0, atol=0, equal_nan=True
                    )
                except Exception:  # It takes other arguments, or means something else by them.
                    continue
                if spelling.op == "call_module":
                    self.module.add_module(node.name, callee)
                    self.submodules[node.name] = callee
                target = node.name if spelling.op == "call_module" else spelling.target
                node.op, node.target, node.args, node.kwargs = spelling.op, target, args, kwargs
                break
        return super().run_node(node)

    def _result(self, callee: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """With the first argument as the call leaves it, so that a write is not taken for a plain call."""
        args, kwargs = cloned(torch.utils._pytree.tree_map_only(fx.Node, self.env.__getitem__, (args, dict(kwargs))))
        return callee(*args, **kwargs), [each for each in args[:1] if isinstance(each, torch.Tensor)]

    def _spellings(self, name: str) -> Iterator[Spelling]:
        own = self._dialect.get(_key(name), [])
        yield from own
        if name in ("add", "sub", "mul", "div", "neg", "matmul") and not own:
            yield Spelling("call_function", getattr(operator, name.replace("div", "truediv")))
        yield from (
            Spelling("call_function", getattr(home, name)) for home in (torch, functional) if hasattr(home, name)
        )
        yield Spelling("call_method", name, unpacks=True)
        yield Spelling("call_method", name)

    def _call(self, node: Any, spelling: Spelling) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
        names = [argument.name for argument in node.target._schema.arguments]
        if spelling.op == "call_module":
            return self._layer(node, spelling.target, dict(zip(names, node.args, strict=False))), node.args[:1], {}
        count = len(node.args) if spelling.positional is None else spelling.positional
        if inspect.isfunction(spelling.target) and names[: len(node.args)][1:] != _parameters(spelling.target)[1:count]:
            count = 1  # `F.batch_norm` has its arguments in another order.
        args, kwargs = node.args[:count], dict(zip(names[count:], node.args[count:], strict=False)) | node.kwargs
        if spelling.unpacks and spelling.op == "call_method" and len(args) == 2 and isinstance(args[1], list):
            args = (args[0], *args[1])
        if inspect.isfunction(spelling.target):
            known = _parameters(spelling.target)
            kwargs = {{"train": "training"}.get(name, name): each for name, each in kwargs.items()}
            kwargs = {name: each for name, each in kwargs.items() if name in known}
        if spelling.op == "call_method":
            return lambda self, *rest, **named: getattr(self, spelling.target)(*rest, **named), args, kwargs
        return spelling.target, args, kwargs

    def _layer(self, node: Any, class_: Any, arguments: dict[str, Any]) -> Any:
        """A layer whose settings are the call's arguments of the same names, and whose weights are its attributes."""
        held = {name: each for name, each in list(arguments.items())[1:] if isinstance(each, fx.Node)}
        if any(each.op != "get_attr" or name not in _WEIGHTS or len(each.users) > 1 for name, each in held.items()):
            raise ValueError
        weights = {name: self.env[each] for name, each in held.items()}
        settings = arguments | node.kwargs | {"bias": "bias" in weights, "inplace": node.target._schema.is_mutable}
        settings |= dict.fromkeys(("affine", "elementwise_affine"), "weight" in weights)
        for first in list(weights.values())[:1]:
            outputs, inputs, kernel = first.shape[0], first.shape[min(1, first.dim() - 1)], tuple(first.shape[2:])
            settings |= dict.fromkeys(("out_channels", "out_features", "num_features", "num_channels"), outputs)
            settings |= {"in_features": inputs, "in_channels": inputs * settings.get("groups", 1)}
            settings |= {"kernel_size": kernel}
        known = _parameters(class_)
        layer = class_(
            **{
                name: tuple(each) if isinstance(each, list) else each
                for name, each in settings.items()
                if name in known
            }
        )
        for name, weight in weights.items():
            setattr(layer, name, nn.Parameter(weight.detach()) if name in layer._parameters else weight.detach())
        return layer.eval()


def _parameters(callee: Any) -> list[str]:
    return list(inspect.signature(callee).parameters)
