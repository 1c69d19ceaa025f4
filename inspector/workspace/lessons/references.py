"""How a lesson names a step, a node or a value, in words that outlast an edit of the program."""

import re
from typing import NamedTuple

from inspector.errors import InspectorError, counted
from inspector.ir.graph import Node, Site, Value
from inspector.ir.journal import Journal, Refusal
from inspector.ir.program import Program
from inspector.workspace.engine.sites import every_site

_OF_VALUE = re.compile(r"%(?P<name>[\w.]+)(#(?P<nth>\d{1,9}|last))?")
_OF_NODE = re.compile(r"(?P<name>[\w:]+)(#(?P<nth>\d{1,9}|last))?(\.(?P<part>\w+))?")


class Found(NamedTuple):
    calls: Site
    node: Node
    value: Value | None

    @property
    def site(self) -> Site:
        return (*self.calls, self.node.id)


def steps_of(journal: Journal, pass_name: str) -> list[int]:
    return [number for run in journal.passes if run.name == pass_name for number in range(run.start + 1, run.end + 1)]


def refusals_of(journal: Journal, pass_name: str) -> list[Refusal]:
    """A pass that is repeated declines the same candidate again, and that counts once."""
    every = [refusal for run in journal.passes if run.name == pass_name for refusal in run.refusals]
    return sorted({refusal.subject: refusal for refusal in reversed(every)}.values(), key=every.index)


def position_named(journal: Journal, step: float | str) -> int:
    """A number, `start`, `end`, `dce` for the end of that pass, or `dce@2` for its second step."""
    if not isinstance(step, str):
        return int(max(0, min(step, len(journal.steps))))
    if step in ("start", "end"):
        return len(journal.steps) * (step == "end")
    name, _, nth = step.partition("@")
    steps, runs = steps_of(journal, name), [run for run in journal.passes if run.name == name]
    if not runs:
        raise InspectorError(f"the pass {name} is not in the pipeline")
    if not nth:
        return steps[-1] if steps else runs[0].end
    if not nth.isdecimal() or not 1 <= int(nth[:9]) <= len(steps):
        raise InspectorError(f"{name} made {counted(len(steps), 'step')}, so there is no {step}")
    return steps[int(nth) - 1]


def is_operator(node: Node, name: str) -> bool:
    return name in (node.kind, node.kind.rpartition("::")[2])


def find(program: Program, reference: str) -> Found:
    """`%x` is a value, `relu#2` the second relu, `conv2d.weight` an argument, and `return.0` the first result."""
    if match := _OF_VALUE.fullmatch(reference):
        name, sites = match["name"], every_site(program)
        values = [Found(site[:-1], node, value) for site, node, _ in sites for value in node.outputs]
        return _nth([it for it in values if it.value and name in (it.value.name, it.value.base_name)], match)
    if not (match := _OF_NODE.fullmatch(reference)):
        raise InspectorError(f"{reference!r} names nothing; write %x, relu#2, conv2d.weight or return.0")
    if match["name"] == "return":
        calls, node = Site(), program.graph.block.tail
        is_tuple = len(node.inputs) == 1 and node.inputs[0].node.kind == "prim::TupleConstruct"
        node, part = node.inputs[0].node if is_tuple else node, match["part"] or "0"
    else:
        nodes = [Found(site[:-1], it, None) for site, it, _ in every_site(program) if is_operator(it, match["name"])]
        (calls, node, _), part = _nth(nodes, match), match["part"]
    if part is None:
        return Found(calls, node, next(iter(node.outputs), None))
    if node.has_argument(part):
        value = node.argument(part)
    elif part.isdecimal() and int(part[:9]) < len(node.inputs):
        value = node.inputs[int(part)]
    else:
        raise InspectorError(f"there is no {reference}")
    return Found(calls, value.node, value)


def _nth(candidates: list[Found], match: re.Match[str]) -> Found:
    nth = len(candidates) if match["nth"] == "last" else int(match["nth"] or 1)
    if not 1 <= nth <= len(candidates):
        raise InspectorError(f"there is no {match[0]} at this step")
    return candidates[nth - 1]
