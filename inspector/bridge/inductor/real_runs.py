"""Calls that were made in PyTorch, as records that a step can carry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from inspector.analysis.effects import is_random
from inspector.bridge.fx.signature import Argument, Input, Weight
from inspector.bridge.inductor.conventions import gradient_positions, tangent_positions
from inspector.bridge.inductor.copies import in_modes, unobserved, writable
from inspector.bridge.inductor.log import Compilation, GraphCall
from inspector.bridge.inductor.snapshots import placeholders_of
from inspector.bridge.values import Exchange
from inspector.ir.graph import Value
from inspector.ir.journal import RealRun
from inspector.ir.program import Program, attribute_path


def real_run(call: GraphCall, inputs: Sequence[Input], program: Program, exchange: Exchange) -> RealRun:
    """`inputs` says what each of the call's is in the program, whose samples the call was made on."""
    exchange.next_stage()
    with unobserved():
        results, after = exchange.ours([call.results, call.inputs_after])
    pairs = list(zip(inputs, after, strict=True))
    arguments = dict(enumerate(program.samples or ())) | {e.index: v for e, v in pairs if isinstance(e, Argument)}
    weights = tuple((each.path, value) for each, value in pairs if isinstance(each, Weight))
    return RealRun(
        tuple(program.samples or ()), tuple(results), tuple(arguments.values()), weights, drawn_places(program)
    )


def drawn_places(program: Program) -> tuple[tuple[str, str], ...]:
    """The results, inputs and attributes that may depend on a random number."""
    nodes, drawn = list(program.graph.walk(ends=True)), set[Value]()
    count = None if any(map(is_random, nodes)) else 0
    while count != len(drawn):
        count = len(drawn)
        for node in nodes:
            if is_random(node) or not drawn.isdisjoint(node.inputs):
                owner = node.parent if node.kind == "prim::Return" else node
                drawn.update(owner.outputs if owner else ())
                drawn.update(value for block in (owner.blocks if owner else ()) for value in block.parameters)
                if node.schema and node.schema.is_mutable:
                    drawn.update(_bases(node.inputs[0]))
    results = program.graph.results
    results = results[0].node.inputs if len(results) == 1 and results[0].node.kind.endswith("Construct") else results
    places = [("output", str(at)) for at, value in enumerate(results) if value in drawn]
    places += [("input", str(at)) for at, value in enumerate(program.arguments) if value in drawn]
    paths = (attribute_path(value) for value in drawn if value.node.kind == "prim::GetAttr")
    return (*places, *sorted(("attribute", path) for path in paths if path))


def _bases(view: Value) -> list[Value]:
    found = [view]
    while (schema := found[-1].node.schema) and schema.results and schema.results[0].alias:
        found.append(found[-1].node.inputs[0])
    return found


def with_gradients(
    function: Callable[..., Any],
    compilation: Compilation,
    call: GraphCall,
    tangents: Sequence[Any],
    takes_all: bool = False,
) -> GraphCall:
    """The same call again, with the gradients after its results and the tangents after its inputs.

    With `takes_all` the function is given all of those, and otherwise only what Dynamo's graph takes.
    """
    inputs, written = writable(call.inputs), call.inputs_after or call.inputs
    with in_modes(call.modes._replace(grad=True)):
        for position, (before, after) in enumerate(zip(call.inputs, written, strict=True)):
            if getattr(before, "requires_grad", False) and before.data_ptr() != after.data_ptr():
                inputs[position] = inputs[position].clone()  # A leaf cannot be written to.
        wanted = [inputs[position] for position in gradient_positions(compilation)]
        edges = [torch.autograd.graph.get_gradient_edge(each) for each in wanted]
        count = len(inputs) + len(tangents) if takes_all else len(placeholders_of(compilation.graph))
        results = list(function(*[*inputs, *tangents][:count]))
    outputs = [results[position] for position in tangent_positions(compilation)]
    with torch.random.fork_rng(devices=[]):
        given = writable(tangents)
        found = torch.autograd.grad(outputs, edges, given, allow_unused=True)
    # Autograd may hand on a tangent, or one gradient for two inputs, and nobody can rely on its not doing so.
    gradients = [torch.zeros_like(x) if each is None else each.clone() for x, each in zip(wanted, found, strict=True)]
    return replace(
        call, inputs=[*call.inputs, *tangents], results=results + gradients, inputs_after=[*inputs, *tangents]
    )
