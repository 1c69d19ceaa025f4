"""Running a TorchScript pass, PyTorch's or the user's, on the program."""

import re
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import torch
from torch import _C

from inspector.bridge.stages import failing_as_a_step, fingerprint, handover_of, has_calls, record_stage
from inspector.bridge.torchscript.exporter import Script, script_of
from inspector.bridge.torchscript.importer import program_of_script
from inspector.debug.graph_diff.stages import without_calls
from inspector.errors import InspectorError, did_you_mean
from inspector.passes.driver import Driver

_PREFIX = "_jit_pass_"
_SIGNATURE = re.compile(r"\(\w+: (?:torch\._C\.|torch::jit::)(Graph|ScriptModule|Module)\b(.*)\) ->")
_PARAMETER = re.compile(r", \w+: ((?:(?!, \w+: ).)*)")


class _Live(NamedTuple):
    script: Script
    has_calls: bool
    fingerprint: Hashable


def run_binding(driver: Driver, name: str) -> None:
    if name == "freeze_module":
        _run(driver, _freeze, needs_module=True)
        return
    binding = getattr(_C, _PREFIX + name, None)
    if binding is None:
        known = [each.removeprefix(_PREFIX) for each in dir(_C) if each.startswith(_PREFIX)]
        hint = did_you_mean(name, known, prefix="torch:")
        raise InspectorError(f"PyTorch {torch.__version__} has no pass called {_PREFIX}{name}{hint}")
    arguments = _further_arguments(name, binding)
    if takes_graph(binding):
        _run(driver, lambda script: binding(script.entry.graph, *arguments), keeps_calls=name == "inline")
    else:
        _run(driver, lambda script: binding(script.holder, *arguments), needs_module=True)


def takes_graph(binding: Any) -> bool:
    """Or else a module. A binding's signature is known only from its docstring."""
    signature = _SIGNATURE.search(binding.__doc__ or "")
    return signature is not None and signature[1] == "Graph"


def _further_arguments(name: str, binding: Any) -> list[Any]:
    """Flags are on, and lists are empty."""
    if signature := _SIGNATURE.search(binding.__doc__ or ""):
        required = [type_ for type_ in _PARAMETER.findall(signature[2]) if " = " not in type_]
        if all(type_ == "bool" or "Sequence[" in type_ for type_ in required):
            return [True if type_ == "bool" else [] for type_ in required]
    raise InspectorError(
        f"torch:{name} needs more than a graph or a module; call it from Python, with inspector.Recorder"
    )


def _freeze(script: Script) -> Any:
    return _C._freeze_module(script.holder, [script.method] * (script.method != "forward"))


def run_function(driver: Driver, function: Callable[[Any], Any], level: Literal["graph", "module"]) -> None:
    def on_module(script: Script) -> Any:
        return function(torch.jit._recursive.wrap_cpp_module(script.holder) if script.is_module else script.holder)

    if level == "graph":
        _run(driver, lambda script: function(script.entry.graph), keeps_calls=False, author=function)
    else:
        _run(driver, on_module, author=function)


def _run(
    driver: Driver,
    act: Callable[[Script], Any],
    keeps_calls: bool = True,
    needs_module: bool = False,
    author: Callable[[Any], Any] | None = None,
) -> None:
    handover = handover_of(driver.journal)
    live = handover.take(driver.journal)
    if not (isinstance(live, _Live) and _suits(live, driver, keeps_calls, needs_module)):
        script = script_of(
            driver.program if keeps_calls else without_calls(driver.program), handover.exchange, needs_module
        )
        given = program_of_script(script.holder, handover.exchange, script.method)
        live = _Live(script, has_calls(given), fingerprint(given))
    with failing_as_a_step(driver, author):
        result, script = act(live.script), live.script
        result = getattr(result, "_c", result)
        if isinstance(result, _C.ScriptModule | _C.ScriptFunction):
            script = Script(result, script.method)
        graph = result if isinstance(result, _C.Graph) else None
        stage = program_of_script(script.holder, handover.exchange, script.method, graph)
        after = _Live(script, has_calls(stage), fingerprint(stage))
        if (after.fingerprint == live.fingerprint or record_stage(driver, stage, author)) and graph is None:
            # Running or inlining a function leaves a cached graph, which a user's pass may have done before editing.
            handover.leave(driver.journal, None if author else after)


def _suits(live: _Live, driver: Driver, keeps_calls: bool, needs_module: bool) -> bool:
    if needs_module and not live.script.is_module:
        return False
    return live.has_calls or not has_calls(driver.program) if keeps_calls else not live.has_calls
