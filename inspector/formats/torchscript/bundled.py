"""Our own TorchScript: `torch.nn.functional`, other functions that PyTorch writes in Python, and upgraders.

These functions have no declared types. A call is expanded in place with the types of its own arguments.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from inspector.bundled import RESOURCES
from inspector.formats.torchscript import syntax
from inspector.formats.torchscript.definitions import Definition, File, Function, read_definitions
from inspector.ir import types
from inspector.ir.graph import Value

_FILES = {"torch.nn.functional": "functional", "torch": "torch", "upgraders": "upgraders"}
_ALIASES = {"aten": "torch.ops.aten", "F": "torch.nn.functional"}
# The last file version in which each operator had its old meaning.
_CHANGED_AFTER = {"aten::div": 3, "aten::div_": 3, "aten::full": 4, "aten::linspace": 7, "aten::logspace": 8}


class BundledFile(File):
    pass


@cache
def _definitions(module: str) -> dict[str, Definition]:
    path = RESOURCES / "builtins" / f"{_FILES[module]}.torchscript"
    file = BundledFile(path.name, path.read_text(encoding="utf-8"), _ALIASES)
    return read_definitions(syntax.parse(file.text), module, file)


def function(name: str) -> Function | None:
    module = name.rpartition(".")[0]
    found = _definitions(module).get(name) if module in _FILES else None
    return found if isinstance(found, Function) else None


def required(name: str) -> Function:
    found = function(name)
    assert found is not None
    return found


def upgrader(kind: str, version: int | None, given: Sequence[Value], keywords: Mapping[str, Value]) -> Function | None:
    """The function that does what an operator did in files of this version, if that differs from today."""
    if version is None or version > _CHANGED_AFTER.get(kind, -1) or "rounding_mode" in keywords:
        return None
    if kind in ("aten::div", "aten::div_") and (len(given) != 2 or given[0].type != types.TENSOR):
        return None
    return function(f"upgraders.{kind.removeprefix('aten::')}{'_out' if 'out' in keywords else ''}")
