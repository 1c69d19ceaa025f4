"""Running rules: one transaction a rewrite, each recorded in the journal."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import unwrap
from typing import Any, cast

from inspector.analysis import effects
from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import label
from inspector.analysis.shapes import Shapes
from inspector.errors import InspectorError
from inspector.ir import edits, types
from inspector.ir.graph import Node, SourceLocation
from inspector.ir.journal import Journal, PassRun, Refusal, Status, Step
from inspector.ir.tensor import Tensor
from inspector.ir.verifier import node_flaw
from inspector.passes.options import Options
from inspector.passes.rules import Applied, Declined, F, Outcome, Rewrite, Rule

Event = PassRun | Step | Refusal
Listener = Callable[[Event], None]
"""Hears of each pass as it begins, and of each step and refusal as it is recorded."""

# These are drawn inside the node that uses them, and go with their last use.
_OPERANDS = ("prim::Constant", "prim::GetAttr", "prim::ListConstruct")


class Stop(Exception):
    """The pipeline ends here."""


class _Enough(Stop):
    """Only the stage at hand ends here."""


class Failure(Exception):
    """A rule failed, and this is all that there is to say of it."""


class Driver:
    """Runs a pass's rules on the program. Each rewrite is a transaction, recorded as a step or rolled back."""

    def __init__(self, journal: Journal, options: Options, listener: Listener | None, swaps: Mapping[Any, Any]) -> None:
        self.journal, self.program, self.options = journal, journal.program, options
        self._listener, self._swaps = listener, swaps
        self._aliases: Aliases | None = None
        self._shapes: Shapes | None = None
        self._analysed_at = 0
        self._last_allowed: int | None = None
        self.pass_name = ""
        self.phase: str | None = None
        """The phase of the passes that begin from now on."""
        self.previews: dict[Node, tuple[object, Tensor]] = {}
        """The results that steps have shown of nodes that are yet to be folded, each with the key of its inputs."""
        self.idle: dict[str, tuple[object, int]] = {}
        """For each pass, the last call that changed nothing, and the position at which it ran."""
        self._unannounced: str | None = None
        self._left_out: set[tuple[str, int]] = set()
        self._refused: set[tuple[str, int, str]] = set()

    @property
    def aliases(self) -> Aliases:
        if self._aliases is None:
            self._aliases = Aliases(self.program, self.logic(effects.true_schema))
        return self._aliases

    @property
    def shapes(self) -> Shapes:
        if self._shapes is None:
            self._shapes = Shapes(self.aliases)
        return self._shapes

    def logic(self, sound: F) -> F:
        """A piece of a pass's logic, or the mistake that a fault puts in its place."""
        return cast(F, self._swaps.get(sound, sound))

    def begin_pass(self, name: str, only_if_active: bool = False) -> None:
        """With `only_if_active`, the pass is listed only once it has a step or a refusal to show."""
        if self._analysed_at != self.journal.position:
            self.refresh()
        self.pass_name = self._unannounced = name
        if not only_if_active:
            self._announce()

    @contextmanager
    def at_most(self, steps: int) -> Iterator[None]:
        self._last_allowed = self.journal.position + steps
        with suppress(_Enough):
            yield
        self._last_allowed = None

    def refresh(self) -> None:
        """Forget the analyses. They stay true across rewrites, but new ones may know more."""
        self._aliases = self._shapes = None
        self._analysed_at = self.journal.position

    def sweep(self, *rules: Rule, nodes: Iterable[Node] | None = None) -> None:
        """Try the rules on each node in program order, or on the given ones, until one applies to it."""
        by_kind: dict[str, list[Rule]] = {}
        for node in list(self.program.graph.walk() if nodes is None else nodes):
            if node.kind not in by_kind:
                by_kind[node.kind] = [rule for rule in rules if not rule.kinds or node.kind in rule.kinds]
            for rule in by_kind[node.kind]:
                if not node.alive or self.attempt(rule, node):
                    break

    def attempt(self, rule: Rule, node: Node, *extra: Any) -> Step | None:
        """Try one rule on one node, and return the step if it was applied."""
        if self._left_out and (rule.name, node.id) in self._left_out:
            return None
        edit = Rewrite(self, node)
        try:
            outcome = rule.function(node, edit, *extra)
            if isinstance(outcome, Applied):
                _drop_orphans(edit)
                _check_touched(edit)
        except InspectorError:
            edit.roll_back()
            raise
        except Exception as error:
            edit.roll_back()
            reason = str(error) if isinstance(error, Failure) else traceback.format_exc(limit=-3)
            self._leave_out(rule, node, Status.FAILED, reason)
            return None
        return self._conclude(rule, node, edit, outcome)

    def _conclude(self, rule: Rule, node: Node, edit: Rewrite, outcome: Outcome) -> Step | None:
        if not isinstance(outcome, Applied):
            if edit.edits:
                edit.roll_back()
            if isinstance(outcome, Declined):
                self._refuse(rule, node, outcome.reason)
            return None
        if self.journal.position + 1 in self.options.skip:
            edit.roll_back()
            self._leave_out(rule, node, Status.SKIPPED, outcome.reason)
            return None
        step = Step(
            rule.name,
            outcome.title or title_of(node),
            outcome.reason,
            node.id,
            edits=tuple(edit.edits),
            replaced=tuple(edit.replaced.items()),
            copied=tuple(edit.copied),
            formula=outcome.formula,
            tensors=outcome.tensors,
            rule_source=_source_of(rule),
            provisional=outcome.provisional,
        )
        if self._aliases:
            self._aliases.update(step)
        self.record(step)
        return step

    def _leave_out(self, rule: Rule, node: Node, status: Status, reason: str) -> None:
        self._left_out.add((rule.name, node.id))
        self.record(Step(rule.name, title_of(node), reason, node.id, status, rule_source=_source_of(rule)))

    def record(self, step: Step) -> None:
        self._announce()
        self.journal.record(step)
        self._tell(step)
        if self.journal.position == self.options.stop:
            raise Stop
        if self.journal.position == self._last_allowed:
            raise _Enough

    def _refuse(self, rule: Rule, node: Node, reason: str) -> None:
        if (rule.name, node.id, reason) not in self._refused:
            self._refused.add((rule.name, node.id, reason))
            self.decline(Refusal(rule.name, title_of(node), reason, node.id, self.journal.position))

    def decline(self, refusal: Refusal) -> None:
        """Record a candidate that was left alone, at the position where the journal stands."""
        self._announce()
        refusal = replace(refusal, position=self.journal.position)
        self.journal.passes[-1].refusals.append(refusal)
        self._tell(refusal)

    def _announce(self) -> None:
        if self._unannounced is not None:
            name, self._unannounced = self._unannounced, None
            self.journal.begin_pass(name, self.phase)
            self._tell(replace(self.journal.passes[-1], refusals=[]))

    def _tell(self, event: Event) -> None:
        if self._listener:
            self._listener(event)


def title_of(node: Node) -> str:
    where = node.origin.scope or (repr(node.outputs[0]) if node.outputs else "")
    return f"{label(node)} · {where}" if where else label(node)


def _source_of(rule: Rule) -> SourceLocation:
    code = unwrap(rule.function).__code__
    return SourceLocation(code.co_filename, code.co_firstlineno)


def _drop_orphans(edit: Rewrite) -> None:
    """Remove the constants and attribute reads that this rewrite left without a use."""
    program = edit.program
    for made in edit.edits:  # Removing one adds an edit, and so its own operands are looked at in turn.
        if isinstance(made, edits.RemoveNode):
            released = [value for node in program.nodes[made.node].walk() for value in node.inputs]
        elif isinstance(made, edits.SetInput | edits.SetInputs):
            released = [program.values[id_] for id_ in (made.old if isinstance(made.old, tuple) else (made.old,))]
        else:
            continue
        for value in released:
            if not value.uses and value.node.alive and value.node.kind in _OPERANDS:
                edit.remove(value.node)


def _check_touched(edit: Rewrite) -> None:
    for id_ in {made.node for made in edit.edits if hasattr(made, "node") and not _fits_list(edit, made)}:
        node = edit.program.nodes[id_]
        node = node.parent or node if node.kind in ("prim::Param", "prim::Return") else node
        if node.alive and (flaw := node_flaw(edit.program, node)):
            raise Failure(f"The rewrite left a malformed {node.kind}: {flaw}.")


def _fits_list(edit: Rewrite, made: edits.Edit) -> bool:
    """A list may be long, so one new element is checked alone."""
    if not (swap := edits.swapped_element(edit.program, made)):
        return False
    whole = swap[0].output.type
    return isinstance(whole, types.ListType) and types.is_subtype(swap[1].type, whole.element)
