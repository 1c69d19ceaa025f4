"""Cutting one large change to a graph into rewrites that can be applied one at a time."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from inspector.debug.graph_diff.applying import Application, Completion, Progress
from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.graph_diff.describing import Description, describe, listed
from inspector.debug.graph_diff.difference import Difference
from inspector.debug.graph_diff.placing import CannotApply
from inspector.debug.graph_diff.regions import Region, find_regions
from inspector.errors import counted
from inspector.formats.recording.construction import duplicate
from inspector.ir import edits
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, SourceLocation, Value
from inspector.ir.journal import Status, Step
from inspector.ir.program import Program
from inspector.passes.driver import Driver

_MODULE_EDITS = (edits.SetRoot, edits.SetSlots, edits.DefineClass)


class Hint(NamedTuple):
    """What a hook knows of a node that was made, changed or removed."""

    order: int = 0
    """When that happened."""
    rule: str = ""
    source: SourceLocation | None = None
    """The line of the pass that did it."""
    group: Hashable = None
    """Nodes of one group belong to one rewrite."""


def split(
    program: Program,
    whole: Step,
    hints: Mapping[int, Hint] | None = None,
    is_left_out: Callable[[], bool] = lambda: False,
) -> Iterator[Step]:
    """The rewrites that `whole` consists of. Its edits, to an entry graph without calls, have just been made.

    Each step is applied when it is yielded, and the last leaves the program as `whole` did, ids and all. `hints` are by
    node id. `is_left_out` is asked before each step; one that is left out comes as skipped, and the others do without.
    """
    return _Splitter(program, whole, hints or {}, is_left_out).steps()


def record_split(driver: Driver, whole: Step, hints: Mapping[int, Hint] | None = None) -> bool:
    """Record the rewrites of a change that has just been made, and say whether the user left none of them out."""
    is_whole = True
    for step in split(driver.program, whole, hints, lambda: driver.journal.position + 1 in driver.options.skip):
        is_whole &= step.status is not Status.SKIPPED
        driver.record(step)
    driver.refresh()
    return is_whole


class _Splitter:
    def __init__(
        self, program: Program, whole: Step, hints: Mapping[int, Hint], is_left_out: Callable[[], bool]
    ) -> None:
        self._program, self._whole, self._hints, self._is_left_out = program, whole, hints, is_left_out
        after = duplicate(program, [program.graph])
        _revert(program, whole)
        self._difference = Difference(program, after)
        self._module_edits = [edit for edit in whole.edits if isinstance(edit, _MODULE_EDITS)]
        self._replaced, self._originals = dict(whole.replaced), {new: old for old, new in whole.copied}

    def steps(self) -> Iterator[Step]:
        groups = {id_: hint.group for id_, hint in self._hints.items() if hint.group is not None}
        regions = [region for region in find_regions(self._difference, self._replaced, groups) if self._shows(region)]
        plans = [(self._hint_for(region), region, describe(self._difference, region)) for region in regions]
        plans.sort(key=lambda plan: plan[0].order)
        if len(plans) < 2:
            yield self._as_one(self._named(plans[0][0], plans[0][2]) if plans else self._whole)
            return
        progress = Progress(self._difference, regions, bool(self._module_edits))
        is_whole, deferred = True, []
        for index, (hint, region, description) in enumerate(plans, 1):
            step, application = self._named(hint, description), Application(self._program, progress, region)
            try:
                application.apply()
            except CannotApply:
                application.roll_back()
                deferred.append(step)
                continue
            if self._is_left_out():
                application.roll_back()
                is_whole = False
                yield _skipped(step)
                continue
            application.commit()
            if is_whole and not deferred and index == len(plans):
                self._tidy_with(application)
            yield self._made(step, application)
        if is_whole:
            yield from self._rest(deferred)
        else:
            reason = "It cannot be applied without the rewrite that was left out."
            yield from (replace(_skipped(step), reason=reason) for step in deferred[:1])

    def _shows(self, region: Region) -> bool:
        """Constants that only become attributes again, with the same values, do so when the module is replaced."""
        return not self._module_edits or any(
            each.doubt or each.gone.nodes or not isinstance(each.new, Value) or each.new.node.kind != "prim::GetAttr"
            for each in region.substitutions
        )

    def _hint_for(self, region: Region) -> Hint:
        """That of the node that the region ends in, at the time when its last node was touched."""
        if not self._hints:
            return Hint()
        each = region.substitutions
        nodes = [node for one in each for cone in (one.made, one.gone) for node in reversed(cone.nodes)]
        hints = [self._hints[node.id] for node in (*nodes, *region.altered) if node.id in self._hints]
        hints = hints or [self._hints[user.id] for one in each for user, _ in one.uses if user.id in self._hints]
        named = next((hint for hint in hints if hint.rule), None) or next(iter(hints), Hint())
        return named._replace(order=max((hint.order for hint in hints), default=0))

    def _named(self, hint: Hint, description: Description) -> Step:
        whole = self._whole
        return Step(
            hint.rule or whole.rule,
            description.title,
            description.reason,
            description.subject,
            tensors=description.tensors,
            rule_source=hint.source or whole.rule_source,
            provisional=whole.provisional,
            opaque=whole.opaque,
            redraws=whole.redraws,
            remedy=whole.remedy,
            inferred=True,
        )

    def _as_one(self, step: Step) -> Step:
        whole = self._whole
        if self._is_left_out():
            return _skipped(step)
        for edit in whole.edits:
            edit.apply(self._program)
        return replace(
            whole,
            **{name: getattr(step, name) for name in ("rule", "title", "reason", "subject", "rule_source")},
            tensors=whole.tensors or step.tensors,
            inferred=True,
        )

    def _tidy_with(self, application: Application) -> None:
        """What is left goes with the last region, if it touches no operator."""
        completion = self._completed()
        if self._operators(completion) or self._whole.real or self._whole.listing:
            completion.roll_back()
        else:
            application.edits += completion.edits
            self._module_edits = []

    def _completed(self) -> Completion:
        completion = Completion(self._program, self._difference)
        completion.complete(self._module_edits)
        return completion

    def _rest(self, deferred: list[Step]) -> Iterator[Step]:
        completion = self._completed()
        if not (completion.edits or self._whole.real or self._whole.listing):
            return
        title, reason = self._describe_rest(completion)
        step = replace(self._whole, title=title, reason=reason, subject=None, tensors=(), inferred=True)
        if deferred:
            more = f" So do {counted(len(deferred) - 1, 'more change')} that cannot be made alone."
            step = replace(deferred[0], reason=deferred[0].reason + (more if deferred[1:] else ""))
            step = replace(step, real=self._whole.real, listing=self._whole.listing)
        if self._is_left_out():
            completion.roll_back()
            yield _skipped(step)
        else:
            yield self._made(step, completion)

    def _describe_rest(self, completion: Completion) -> tuple[str, str]:
        if moved := self._operators(completion, edits.MoveNode):
            return "order", f"Moved {listed(moved)}."
        if exchanged := self._operators(completion, (edits.CreateNode, edits.RemoveNode)):
            return "other nodes", f"Made or removed {listed(exchanged)}."
        if readers := self._operators(completion, edits.SetInputs):
            return "weights", f"The module takes over the weights of {counted(len(readers), 'node')}."
        return "types", f"The recorded types of {counted(len(self._operators(completion)), 'node')} change."

    def _operators(self, editor: Editor, kinds: type | tuple[type, ...] = edits.Edit) -> list[Node]:
        """The nodes, constants and parameters aside, that some of its edits touch."""
        ids = dict.fromkeys(edit.node for edit in editor.edits if hasattr(edit, "node") and isinstance(edit, kinds))
        nodes = (self._program.nodes[id_] for id_ in ids)
        return [node for node in nodes if node.kind not in OPERANDS and node is not self._program.graph.block.head]

    def _made(self, step: Step, editor: Editor) -> Step:
        """The step with these edits, and its share of the provenance."""
        nodes, values = self._program.nodes, self._program.values
        gone, made = [], []
        for edit in editor.edits:
            if isinstance(edit, edits.RemoveNode):
                gone += [value.id for node in nodes[edit.node].walk() for value in node.outputs]
            elif isinstance(edit, edits.RemoveOutput):
                gone.append(edit.value)
            elif isinstance(edit, edits.CreateNode):
                made += [edit.node, *(value.id for value in edit.outputs)]
        heirs = {old: values.get(self._replaced[old]) for old in gone if old in self._replaced}
        replaced = {old: new.id for old, new in heirs.items() if new and new.node.alive and new in new.node.outputs}
        copied = tuple((self._originals[new], new) for new in made if new in self._originals)
        return replace(
            step, edits=tuple(editor.edits), replaced=(*(replaced | editor.replaced).items(),), copied=copied
        )


def _revert(program: Program, step: Step) -> None:
    for edit in reversed(step.edits):
        edit.revert(program)


def _skipped(step: Step) -> Step:
    return replace(step, status=Status.SKIPPED, edits=(), replaced=(), copied=(), tensors=(), real=None)
