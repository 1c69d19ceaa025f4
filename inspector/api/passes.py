"""All that a script may give as a pass."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from inspector.bridge import table
from inspector.bridge.user_passes import BINDING, name_of
from inspector.errors import InspectorError
from inspector.passes.catalogue import Pass
from inspector.passes.notation import parse_pipeline, spell
from inspector.passes.rules import Rule
from inspector.workspace.plugins.declaring import Declared, graph_pass
from inspector.workspace.plugins.guarding import guarded_pass

OnePass: TypeAlias = str | Rule | Callable[..., Any]
Passes: TypeAlias = OnePass | Sequence[OnePass]


def listed(passes: Passes) -> list[OnePass]:
    """One by one, with PyTorch's own functions by their names."""
    if isinstance(passes, str):
        return list(spell(parse_pipeline([passes])))
    if isinstance(passes, Sequence):
        return [each for part in passes for each in listed(part)]
    if not isinstance(passes, Rule) and not callable(passes):
        raise InspectorError(f"a {type(passes).__name__} is no pass: give a name, a rule or a function")
    return [name_of(passes)] if inspect.isbuiltin(passes) and passes.__name__.startswith(BINDING) else [passes]


def is_fx(each: OnePass, is_scripted: bool) -> bool:
    if isinstance(each, str | Rule | Declared):
        return each.startswith("fx:") if isinstance(each, str) else getattr(each, "kind", "") == "fx pass"
    return _taken_by(each, is_scripted) == "fx"


def named_pass(each: Rule | Callable[..., Any], is_scripted: bool) -> tuple[str, Pass]:
    if isinstance(each, Rule | Declared):
        declared = graph_pass(each) if isinstance(each, Rule) else each
        return declared.name, guarded_pass(declared, 0)
    taken = _taken_by(each, is_scripted)
    return name_of(each), table.fx_pass(each) if taken == "fx" else table.script_pass(each, taken)


def _taken_by(function: Callable[..., Any], is_scripted: bool) -> Literal["fx", "graph", "module"]:
    """What its first parameter is annotated with, or else the kind of model that the user gave."""
    wanted = table.first_annotation(function)
    if any(name in wanted for name in ("GraphModule", "ExportedProgram", "fx.Graph", "fx.graph.Graph")):
        return "fx"
    if "Graph" in wanted:
        return "graph"
    return "module" if is_scripted or "Script" in wanted else "fx"
