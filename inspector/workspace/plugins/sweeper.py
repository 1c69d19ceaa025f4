"""Trying a plugin's rules on the program, each behind facades and held to the contract of a rule."""

from collections.abc import Iterable
from dataclasses import replace
from functools import wraps
from inspect import unwrap
from typing import Any

from inspector.ir import graph
from inspector.passes.driver import Driver, Failure, title_of
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, Rule
from inspector.workspace.plugins.declaring import Declared
from inspector.workspace.plugins.editing import is_rewriting, opened
from inspector.workspace.plugins.facades import NEW_CONSTANT, Block, Node, behind, facade
from inspector.workspace.plugins.watching import PluginCall, note, told

_NO_EDITS = (
    "The rule returned Applied and made no edit. Nodes, lists and tensors that it reads are copies or cannot be "
    "changed: use edit.call, edit.replace, edit.set_input and the like, or return Declined(reason) or None."
)


class Sweeper:
    """What a plugin's pass is given: the program's nodes, and the ways to try a rule on them."""

    def __init__(self, driver: Driver, place: PluginCall, most_steps: int) -> None:
        self._driver, self._place = driver, place
        self._start, self._most_steps = driver.journal.position, most_steps

    @property
    def nodes(self) -> list[Node]:
        """Those of the entry graph at every depth, in program order."""
        return list(map(facade, self._driver.program.graph.walk()))

    @property
    def block(self) -> Block:
        """The entry graph's own."""
        block: Block = facade(self._driver.program.graph.block)
        return block

    def sweep(self, *rules: Rule | Declared, nodes: Iterable[Node] | None = None) -> bool:
        """Try the rules on each node until one applies to it, and say whether any did."""
        journal, before = self._driver.journal, self._driver.journal.position
        if is_rewriting(journal.program):
            raise RuntimeError("a rule cannot sweep, as its own step has not ended; sweep again after it returns")
        if before - self._start >= self._most_steps:
            raise RuntimeError(f"the pass has made {before - self._start:,} steps, so its rules may undo each other")
        self._driver.sweep(*map(self._guarded, rules), nodes=None if nodes is None else map(self._own, nodes))
        note(self._place._replace(position=journal.position))
        return any(step.edits for step in journal.steps[before:])

    def _own(self, node: Node) -> graph.Node:
        held: graph.Node = behind(node)
        if not isinstance(node, Node) or self._driver.program.nodes.get(held.id) is not held:
            raise TypeError(f"{node!r:.60} is no node of this program")
        return held

    def _guarded(self, given: Any) -> Rule:
        rule = given.rule if isinstance(given, Declared) and given.rule else given
        if not isinstance(rule, Rule):
            raise TypeError(f"{getattr(rule, '__name__', rule)} is no rule: put @rewrite(...) or @pattern(...) on it")
        code = unwrap(rule.function).__code__
        place = self._place._replace(file=code.co_filename, line=code.co_firstlineno, rule=rule.name)

        @wraps(rule.function)
        def attempt(node: graph.Node, edit: Rewrite) -> Outcome:
            note(place._replace(position=self._driver.journal.position, subject=node.id, title=title_of(node)))
            try:
                with opened(edit) as editor:
                    outcome = rule.function(facade(node), editor)
            except (Exception, SystemExit) as error:
                is_write = isinstance(error, ValueError) and "read-only" in str(error)
                advice = f"\nA tensor's array cannot be written to. {NEW_CONSTANT}" if is_write else ""
                raise Failure(told(error, place.file) + advice) from error
            if mistake := _mistake(outcome, edit):
                raise Failure(mistake)
            # The other fields are ours. A provisional step, for one, would not be held against a run.
            return Applied(outcome.reason, outcome.formula) if isinstance(outcome, Applied) else outcome

        return replace(rule, function=attempt)


def _mistake(outcome: object, edit: Rewrite) -> str | None:
    if outcome is None and edit.edits:
        return "The rule edited the program and returned None. Return Applied(reason) to keep the edits."
    if not isinstance(outcome, Applied | Declined | None):
        return f"A rule returns Applied(reason), Declined(reason) or None, and this one returned {outcome!r:.60}."
    if outcome and not isinstance(outcome.reason, str):
        return f"A reason is a string, and not {outcome.reason!r:.60}."
    if not isinstance(outcome, Applied):
        return None
    if not isinstance(outcome.formula, str):
        return f"A formula is a string, and not {outcome.formula!r:.60}."
    return _undefined_use(edit) if edit.edits else _NO_EDITS


def _undefined_use(edit: Rewrite) -> str | None:
    """The verifier would find it after the pass. Found now, only this rewrite is lost."""
    touched = [edit.program.nodes[made.node] for made in edit.edits if hasattr(made, "node")]
    users = [user for node in touched for value in node.outputs for user in value.users]
    for node in dict.fromkeys([*touched, *users]):
        for value in node.inputs if node.alive else ():
            if not value.node.alive or not value.node.dominates(node):
                return f"The rewrite left a malformed {node.kind}: {value!r} is used where it is not defined."
    return None
