"""The logged changes of one graph as the steps of a journal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from inspector.analysis.effects import is_random
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.hints import hints_for
from inspector.bridge.fx.signature import Form, Signature
from inspector.bridge.fx.watch import Note
from inspector.bridge.inductor.authors import common_author
from inspector.bridge.inductor.log import Change, Declined, Kind, Stage, Switch
from inspector.bridge.inductor.shadow import Cycle, Describe, Shadow
from inspector.bridge.inductor.snapshots import Snapshot
from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.graph_diff.describing import listed
from inspector.debug.graph_diff.splitting import Hint, split
from inspector.ir import edits
from inspector.ir.families import CONSTRUCTORS, UNPACKERS
from inspector.ir.graph import Node, Origin
from inspector.ir.journal import RealRun, Refusal, Status, Step, TensorChange
from inspector.ir.tensor import Tensor
from inspector.passes.driver import Driver, title_of

_MOST_TENSORS = 8


class Stepper:
    """`shadow` is the graph that `follower` follows."""

    def __init__(
        self, driver: Driver, follower: Follower, shadow: Shadow, signature: Signature, describe: Describe | None
    ) -> None:
        self.culprit: tuple[Switch, RealRun] | None = None
        """A lowering that is known to make the real result wrong."""
        self._driver, self._program, self._follower = driver, driver.program, follower
        self._shadow, self._signature, self._describe = shadow, signature, describe

    def begin(self, name: str, phase: str | None, only_if_active: bool = False) -> None:
        self._driver.phase = phase
        self._driver.begin_pass(name, only_if_active)

    def add_stage(self, stage: Stage, bind: Callable[[Snapshot], Snapshot]) -> None:
        self.begin(stage.name, stage.phase, only_if_active=not stage.is_users)
        for event in stage.events:
            if isinstance(event, Declined):
                self._decline(event, stage)
            else:
                self._add(event, stage, bind)

    def node_at(self, origin: Origin | None) -> int | None:
        """The last operator that comes from this module and line."""
        nodes = reversed(_operators(self._program.graph.walk()))
        return next((node.id for node in nodes if node.origin == origin), None)

    def origin_of(self, key: str) -> Origin | None:
        nodes = self._follower.nodes_of(self._shadow.nodes.get(key))
        return nodes[-1].origin if nodes else None

    def _decline(self, declined: Declined, stage: Stage) -> None:
        if subject := self._node_of(declined.subject, stage):
            where = f", at {declined.check.file}:{declined.check.line}," if declined.check else ""
            reason = f"The pattern matches here, but its own check{where} turned it down."
            self._driver.decline(Refusal(declined.rule, title_of(subject), reason, subject.id, 0))

    def _node_of(self, key: str | None, stage: Stage) -> Node | None:
        keys = (f"backward:{key}", key) if stage.part == "backward" else (key,)
        node = next((self._shadow.nodes[each] for each in keys if each in self._shadow.nodes), None)
        return next(reversed(_operators(self._follower.nodes_of(node))), None) if node else None

    def _add(self, change: Change, stage: Stage, bind: Callable[[Snapshot], Snapshot]) -> None:
        subject = self._node_of(change.subject, stage)
        title = title_of(subject) if subject else change.rule
        step = Step(change.rule, title, change.detail, subject.id if subject else None, rule_source=change.source)
        if change.kind is Kind.LEFT_OUT:
            what = "this rewrite" if change.subject else f"all of {change.rule}"
            self._record(replace(step, status=Status.SKIPPED, reason=f"It was compiled again without {what}."), change)
        elif change.kind is Kind.FAILURE:
            self._record(replace(step, status=Status.FAILED, remedy=stage.remedy), change)
        else:
            try:
                whole = self._sync(bind(change.snapshot), is_new=change.kind is Kind.CONVERSION and stage.part == "aot")
            except Cycle as error:
                self._record(replace(step, status=Status.FAILED, reason=f"{error}.", remedy=stage.remedy), change)
                raise
            if whole:
                made = replace(step, edits=whole.edits, replaced=whole.replaced, provisional=True, remedy=stage.remedy)
                self._add_made(made, change, stage)

    def _sync(self, snapshot: Snapshot, is_new: bool) -> Step | None:
        if is_new:
            self._shadow = Shadow(self._describe)
            self._shadow.update(snapshot)
            return self._follower.sync(Form(self._shadow.module, self._signature), weights=False)
        touched = self._shadow.update(snapshot)
        replaced = dict(self._shadow.replaced)
        return (
            self._follower.sync(None, None if self._shadow.has_moved else touched, False, replaced) if touched else None
        )

    def _add_made(self, whole: Step, change: Change, stage: Stage) -> None:
        if change.kind not in (Kind.UNANNOUNCED, Kind.CONVERSION):
            step = self._described(whole, change)
            if self.culprit and self.culprit[0] == change.switch:
                reason = f"{step.reason} The compiled result is wrong with it, and right when compiled without it."
                self._record(replace(step, real=self.culprit[1], reason=reason), change)
                self.begin(stage.name, stage.phase, only_if_active=True)
            else:
                self._record(step, change)
            return
        notes = self._notes(change)
        hints = {id_: Hint(note.order) for id_, note in notes.items()}
        if change.kind is Kind.CONVERSION and stage.part == "aot":
            hints = hints_for(self._follower, None, change.rule)
        whole = replace(whole, reason=whole.reason or _exchange(*self._taken_and_made(whole)))
        for step in self._without_plumbing(split(self._program, whole, hints)):
            touched = step.touched()
            own = [notes[id_] for id_ in touched.added | touched.removed if id_ in notes]
            author = common_author(
                own or [notes[id_] for id_ in touched.changed if id_ in notes] or change.authors.values()
            )
            self._record(replace(step, rule=author[0], rule_source=author[1].source) if author else step, change)

    def _without_plumbing(self, steps: Iterable[Step]) -> Iterator[Step]:
        """A step that only packs values anew is part of the next."""
        held = None
        for step in steps:
            is_plumbing = not any(self._taken_and_made(step)[:2]) and self._is_packing(step.subject)
            if held:
                step = replace(step, edits=held.edits + step.edits, replaced=held.replaced + step.replaced)
            held = step if is_plumbing else None
            yield from () if held else [step]
        yield from [held] if held else ()

    def _is_packing(self, id_: int | None) -> bool:
        return id_ is not None and not _operators([self._program.nodes[id_]])

    def _notes(self, change: Change) -> dict[int, Note]:
        """By the ids of our nodes."""
        update, found = self._follower.last, dict[int, Note]()
        assert update is not None
        for node, entry in (*update.earlier.items(), *update.read.items()):
            if note := change.authors.get(self._shadow.keys.get(node, "").removeprefix("backward:")):
                found |= dict.fromkeys(entry.nodes, note)
        return found

    def _taken_and_made(self, step: Step) -> tuple[list[Node], list[Node], list[Node]]:
        added, changed, removed = ([self._program.nodes[id_] for id_ in sorted(ids)] for ids in step.touched())
        return _operators(removed), _operators(added), _operators(changed)

    def _described(self, step: Step, change: Change) -> Step:
        taken, made, changed = self._taken_and_made(step)
        if change.kind is Kind.LOWERING:
            reason = f"The code generator takes {listed(made or taken or changed)} as one operation of its own."
            return replace(step, reason=f"{reason} Only the compiled result can show whether it computes them rightly.")
        return replace(step, reason=_exchange(taken, made, changed), tensors=self._new_weights(step))

    def _new_weights(self, step: Step) -> tuple[TensorChange, ...]:
        made = (self._program.nodes[id_] for id_ in sorted(step.touched().added))
        weights = [node for node in made if isinstance(node.attributes.get("value"), Tensor)][:_MOST_TENSORS]
        return tuple(
            TensorChange(node.output.base_name or "constant", None, node.attributes["value"]) for node in weights
        )

    def _record(self, step: Step, change: Change) -> None:
        self._driver.record(replace(step, redraws=self._redraws(step), switch=str(change.switch or "")))

    def _redraws(self, step: Step) -> bool:
        """Giving one draw the place of another is no other way of drawing, but a mistake that must be seen."""
        nodes, (added, _, removed) = self._program.nodes, step.touched()
        moved = {edit.node for edit in step.edits if isinstance(edit, edits.MoveNode)}
        replaced = {old for old, _ in step.replaced}
        dropped = (id_ for id_ in removed if not any(value.id in replaced for value in nodes[id_].outputs))
        return any(is_random(nodes[id_]) for id_ in (*added, *moved, *dropped))


def _operators(nodes: Iterable[Node]) -> list[Node]:
    plumbing = OPERANDS | CONSTRUCTORS | UNPACKERS | {"prim::Return", "prim::Param"}
    return [node for node in nodes if node.kind not in plumbing]


def _exchange(taken: Sequence[Any], made: Sequence[Any], changed: Sequence[Any]) -> str:
    if taken and made:
        return f"Replaced {listed(taken)} by {listed(made)}."
    if taken or made:
        return f"Removed {listed(taken)}." if taken else f"Inserted {listed(made)}."
    return f"Changed {listed(changed)}." if changed else "Other values are returned."
