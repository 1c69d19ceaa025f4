"""Running an FX pass, PyTorch's or the user's, on the program.

A pass gets a faithful copy of the user's own model for as long as only such passes have changed the program. After any
other, it gets a graph that is made from the program.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import fx

from inspector.bridge.copying import faithful_copy
from inspector.bridge.fx.exporter import follower_of
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import Form, form_of
from inspector.bridge.fx.stepping.dialect import dialect_of, respell
from inspector.bridge.fx.stepping.layers import call_layers
from inspector.bridge.fx.stepping.managers import is_manager, through
from inspector.bridge.fx.stepping.stepper import Stepper
from inspector.bridge.stages import failed_step, handover_of, inline_and_freeze
from inspector.bridge.user_passes import FxLevel, name_of
from inspector.bridge.values import cloned
from inspector.debug.graph_diff.lineage import SPELLING_RULE
from inspector.errors import InspectorError, first_line
from inspector.ir.journal import Journal
from inspector.ir.types import TensorType
from inspector.passes.catalogue import Pass
from inspector.passes.driver import Driver


@dataclass(frozen=True)
class LiveGraph:
    """What one FX pass leaves for the next."""

    follower: Follower
    is_users: bool
    """Whether its model is the caller's own object, which no pass of ours may change."""


def in_dialect_of(journal: Journal, passes: Mapping[str, Pass]) -> dict[str, Pass]:
    """The passes, such that on any program they get its calls spelled as those of the journal's live graph are."""
    live = (handover := handover_of(journal)).take(journal)
    handover.leave(journal, live)
    dialect = dialect_of(live.follower.form.module) if isinstance(live, LiveGraph) else None

    def run(pass_: Pass, driver: Driver) -> None:
        handover_of(driver.journal).dialect = dialect
        pass_.run(driver)

    return {name: replace(each, run=lambda driver, each=each: run(each, driver)) for name, each in passes.items()}


def run_ready(driver: Driver, name: str) -> None:
    _run(driver, _READY[name], None, "module", needs_layers=name == "fuse")


def run_function(driver: Driver, function: Callable[[Any], Any], level: FxLevel = "module") -> None:
    _run(driver, function, function, level)


def _run(
    driver: Driver,
    function: Callable[[Any], Any],
    author: Callable[[Any], Any] | None,
    level: FxLevel,
    needs_layers: bool = False,
) -> None:
    handover = handover_of(driver.journal)
    live = handover.take(driver.journal)
    stepper = _on_own_copy(driver, live, author) if isinstance(live, LiveGraph) else None
    is_faithful = stepper is not None
    if stepper is None:
        stepper = _on_exported_program(driver, author, needs_layers)
    unconverted = stepper.follower.checkpoint()
    _convert(stepper, level)
    form = stepper.follower.form
    given = {"module": form.module, "graph": form.graph, "exported": form.exported}[level]
    failure = None
    try:
        with stepper.watching():
            if is_manager(function):
                through(function, partial(_inner_pass, stepper))(given)
            else:
                _call(stepper, function, given)
    except Exception as error:
        failure = failed_step(stepper.rule, stepper.author, error)
    is_idle = not stepper.has_changes
    is_whole = stepper.record(driver)
    if failure:
        driver.record(failure)
    elif is_faithful and (is_whole or is_idle):
        follower = unconverted if is_idle and unconverted.form is not form else stepper.follower
        handover.leave(driver.journal, LiveGraph(follower, is_users=False))


def _call(stepper: Stepper, function: Callable[[Any], Any], given: Any) -> Any:
    result = function(given)
    stepper.flush(outcome_of(result, stepper.follower.form))
    return result


def _inner_pass(stepper: Stepper, function: Callable[[Any], Any], given: Any) -> Any:
    """Each pass of a `PassManager` is a pass of the journal."""
    stepper.begin_pass(name_of(function), function)
    return _call(stepper, function, given)


def _on_own_copy(driver: Driver, live: LiveGraph, author: Callable[[Any], Any] | None) -> Stepper | None:
    """None if the user has changed their model since it was read."""
    stepper = Stepper(live.follower, driver.pass_name, author)
    if live.is_users:
        stepper.follower = live.follower.checkpoint()
        if stepper.prepare(form_of(faithful_copy(live.follower.form.model)), "copy", ""):
            stepper.discard()
            return None
    return stepper


def _on_exported_program(driver: Driver, author: Callable[[Any], Any] | None, needs_layers: bool) -> Stepper:
    inline_and_freeze(driver)
    follower = follower_of(driver.program, handover_of(driver.journal).exchange, _samples(driver))
    stepper = Stepper(follower, driver.pass_name, author)
    if (dialect := handover_of(driver.journal).dialect) and follower.samples is not None:
        respell(follower.form.module, dialect, follower.samples)
        stepper.prepare(None, SPELLING_RULE, "The calls are spelled as in the traced model, for the pass to find them.")
    if needs_layers:
        call_layers(follower.form.module)
        stepper.prepare(None, "layers", "The pass looks for layers, which check the ranks of their inputs themselves.")
    return stepper


def _samples(driver: Driver) -> list[Any] | None:
    try:
        inputs = driver.options.inputs and driver.options.inputs()
    except InspectorError:
        return None
    return None if inputs is None else list(handover_of(driver.journal).exchange.theirs(list(inputs)))


def _convert(stepper: Stepper, level: FxLevel) -> None:
    """Bring the live model into the form that the pass takes."""
    form = stepper.follower.form
    if level == "exported" and form.exported is None:
        reason = "The pass takes an ExportedProgram, so the graph was exported."
        stepper.prepare(form_of(_exported(stepper.follower)), "torch.export", reason)
    elif level != "exported" and form.exported is not None:
        reason = "The pass takes a GraphModule, so it gets the exported program's module()."
        stepper.prepare(form_of(form.exported.module()), "unlift", reason)


def _exported(follower: Follower) -> Any:
    """With flat arguments, and the sizes open that the program's types leave open."""
    if follower.samples is None:
        raise InspectorError("a pass that takes an ExportedProgram needs inputs, for the program to be exported")
    module, samples = follower.form.module, tuple(cloned(list(follower.samples)))
    graph = copy.deepcopy(module.graph)
    graph.set_codegen(fx.graph.CodeGen())
    types = [argument.type for argument in follower.program.arguments]
    shapes = [each.shape or () if isinstance(each, TensorType) else () for each in types]
    open_sizes = [
        {axis: torch.export.Dim.AUTO for axis, size in enumerate(shape) if type(size) is not int} for shape in shapes
    ]
    try:
        dynamic = tuple(each or None for each in open_sizes) if any(open_sizes) else None
        return torch.export.export(fx.GraphModule(module, graph), samples, dynamic_shapes=dynamic, strict=False)
    except Exception as error:
        raise InspectorError(
            f"the pass takes an ExportedProgram, but torch.export failed: {first_line(error)}"
        ) from error


def outcome_of(result: Any, given: Form) -> Form:
    """The model that a pass returned, alone or in a `PassResult`, or else the one that it was given."""
    if not isinstance(result, torch.export.ExportedProgram):
        result = getattr(result, "graph_module", result)
    if isinstance(result, fx.Graph) and result is not given.graph:
        result = fx.GraphModule(given.module, result)
    if not isinstance(result, fx.GraphModule | torch.export.ExportedProgram) or result is given.module:
        result = given.model
    form = form_of(result)
    if (
        given.exported is not None
        and form.exported is None
        and len(form.placeholders) == len(given.signature.inputs or ())
    ):
        form = Form(result, given.signature)  # A copy of the program's own graph module, with the weights still lifted.
    form.graph.lint()
    return form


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
