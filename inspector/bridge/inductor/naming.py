"""The paths in the user's model that Dynamo's expressions, such as `L['self']._modules['conv']`, stand for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from inspector.bridge.fx.signature import Argument, Input, Weight
from inspector.bridge.inductor.conventions import input_keys
from inspector.bridge.inductor.log import Compilation, GraphCall
from inspector.bridge.inductor.lowerings import LOWERED
from inspector.bridge.inductor.snapshots import Statement

Path = tuple[str, ...]

_PART = re.compile(r"\['([^']*)'\]|\[(-?[0-9]+)\]|\.(\w+)")
_SLOTS = ("_modules", "_parameters", "_buffers", "_orig_mod", "__dict__")
_SELF = ("self", "fn")


def _parts(expression: str) -> Path:
    expression = expression if re.search(r"\b[LG]\[", expression) else f"L['self'].{expression}"
    parts = ("".join(found) for found in _PART.findall(expression))
    return tuple(piece for part in parts if part not in _SLOTS for piece in part.split(".") if piece)


class Names:
    """`paths` has the true path of a tensor by its `id`, where the model is known."""

    def __init__(self, compilation: Compilation, sample: GraphCall, paths: Mapping[int, str]) -> None:
        sources = [compilation.sources.get(key, key) for key in input_keys(compilation)]
        self._prefixes: dict[Path, Path] = {}
        self._described: dict[int, tuple[Any, dict[str, Any]]] = {}
        for source, identity in zip(sources, sample.identities, strict=True):
            if identity in paths and "[" in source:
                self._learn(_parts(source), tuple(paths[identity].split(".")))
        roots = {_parts(source)[0] for source in sources if "._modules[" in source or "._parameters[" in source}
        self._roots = (*_SELF, *(roots if len(roots) == 1 else ()))
        self.inputs: list[Input] = []
        self.names: list[str] = []
        self.arguments: list[int] = []
        """The position among the inputs of each that is an argument, and not a weight."""
        for position, (key, source, value) in enumerate(
            zip(input_keys(compilation), sources, sample.inputs, strict=True)
        ):
            known = paths.get(sample.identities[position])
            role = "parameter" if "._parameters[" in source else "buffer" if "._buffers[" in source else ""
            is_weight = isinstance(value, torch.Tensor) and bool(role or known or key in compilation.held)
            path = known or self._path(_parts(source))
            if is_weight and path and not self._is_taken(path):
                self.inputs.append(Weight(path, value, role))
            else:
                self.inputs.append(Argument(len(self.arguments)))
                self.arguments.append(position)
            is_tensor = isinstance(value, torch.Tensor) and "[" in source
            parts = _parts(source)
            is_named = is_weight or (parts[0] == "kwargs" and len(parts) > 1)
            self.names.append("_".join(parts[is_named:]) if is_tensor else key)

    def _learn(self, source: Path, true: Path) -> None:
        """After a graph break inside a layer, `self` is that layer."""
        while source[1:] and true and source[-1] == true[-1]:
            source, true = source[:-1], true[:-1]
        self._prefixes.setdefault(source, true)

    def _path(self, parts: Path) -> str:
        for length in range(len(parts), 0, -1):
            if parts[:length] in self._prefixes:
                return ".".join(self._prefixes[parts[:length]] + parts[length:])
        return ".".join(parts[1:] if parts[:1] and parts[0] in self._roots else parts)

    def _is_taken(self, path: str) -> bool:
        taken = (each.path for each in self.inputs if isinstance(each, Weight))
        return any(f"{path}.".startswith(f"{other}.") or other.startswith(f"{path}.") for other in taken)

    def _without_helpers(self, stack: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """A global module with no tensor of the model's is called by layer after layer, and belongs to each in turn."""
        kept: list[tuple[str, Any]] = []
        for source, class_ in stack:
            parts = _parts(source)
            is_known = any(parts[:length] in self._prefixes for length in range(1, len(parts) + 1))
            if not kept or "G[" not in source or is_known or parts[:1] == _parts(kept[-1][0])[:1]:
                kept.append((source, class_))
        return kept

    def describe(self, statement: Statement) -> dict[str, Any]:
        """A node's module stack, with paths from the model's root. A backward node has that of its forward one."""
        stack = statement.meta.get("nn_module_stack") or statement.meta.get("fwd_nn_module_stack") or {}
        if id(stack) not in self._described:
            layers = ((self._path(_parts(path)), class_) for path, class_ in self._without_helpers(stack.values()))
            self._described[id(stack)] = stack, {path: (path, class_) for path, class_ in layers}
        modules = self._described[id(stack)][1]
        if lowering := statement.meta.get(LOWERED):
            path = ".".join(filter(None, (next(reversed(modules), ""), lowering)))
            modules = modules | {path: (path, "Lowering")}
        return {"nn_module_stack": modules}
