"""Running an FX pass, PyTorch's or the user's, on the program."""

from collections.abc import Callable
from typing import Any

from torch import fx

from inspector.bridge.fx.exporter import graph_module_of
from inspector.bridge.fx.importer import program_of_fx
from inspector.bridge.fx.layers import call_layers
from inspector.bridge.stages import desk_of, failing_as_a_step, fingerprint, has_calls, record_stage
from inspector.errors import InspectorError
from inspector.passes.constant_propagation import propagate_constants
from inspector.passes.driver import Driver
from inspector.passes.freeze import freeze_flags
from inspector.passes.inline import inline


def run_ready(driver: Driver, name: str) -> None:
    _run(driver, _READY[name], None, needs_layers=name == "fuse")


def run_function(driver: Driver, function: Callable[[Any], Any]) -> None:
    _run(driver, function, function)


def _run(
    driver: Driver, function: Callable[[Any], Any], author: Callable[[Any], Any] | None, needs_layers: bool = False
) -> None:
    desk = desk_of(driver.journal)
    module = desk.take(driver.journal)
    is_users = isinstance(module, fx.GraphModule)
    if not is_users:
        _specialize(driver)
        module = graph_module_of(driver.program, desk.exchange)
        if needs_layers:
            call_layers(module)
    samples = _samples(driver)
    with failing_as_a_step(driver, author):
        before = fingerprint(program_of_fx(module, samples, desk.exchange, driver.program))
        module = outcome_of(function(module), module)
        stage = program_of_fx(module, samples, desk.exchange, driver.program)
        if (fingerprint(stage) == before or record_stage(driver, stage, author)) and is_users:
            desk.leave(driver.journal, module)


def outcome_of(result: Any, given: Any) -> Any:
    """The graph module that a pass returned, alone or in a `PassResult`, or else the one that it was given."""
    result = getattr(result, "graph_module", result)
    if isinstance(result, fx.Graph):
        return fx.GraphModule(given, result)
    module = result if isinstance(result, fx.GraphModule) else given
    module.graph.lint()
    module.recompile()
    return module


def _specialize(driver: Driver) -> None:
    """FX's tracer sees through calls and takes flags such as `training` as they are, so we do likewise."""
    start = driver.journal.position
    if has_calls(driver.program):
        inline(driver)
        driver.refresh()
    freeze_flags(driver)
    if driver.journal.position > start:
        propagate_constants(driver)


def _samples(driver: Driver) -> list[Any] | None:
    try:
        inputs = driver.options.inputs and driver.options.inputs()
    except InspectorError:
        return None
    return None if inputs is None else list(desk_of(driver.journal).exchange.theirs(list(inputs)))


def _fuse(module: Any) -> Any:
    from torch.fx.experimental.optimization import fuse

    return fuse(module, inplace=True, no_trace=True)


def _fold_constants(module: Any) -> Any:
    from torch.fx.experimental.const_fold import split_const_subgraphs

    folded = split_const_subgraphs(module)
    folded.run_folding()
    return fx.GraphModule(folded, folded.graph)


def _cse(module: Any) -> Any:
    from torch.fx.passes.dialect.common.cse_pass import CSEPass, get_CSE_banned_ops

    return CSEPass(get_CSE_banned_ops())(module)


_READY: dict[str, Callable[[Any], Any]] = {
    "fuse": _fuse,
    "const_fold": _fold_constants,
    "cse": _cse,
    "dce": lambda module: module.graph.eliminate_dead_code(),
}
