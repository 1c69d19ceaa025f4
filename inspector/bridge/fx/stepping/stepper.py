"""What a pass does to a live FX graph, as single rewrites.

`replace_pattern` announces each match, which is then a step. Any other change is read as a whole and cut apart, in the
order in which the pass touched the nodes. Nothing is recorded until the pass is over, so watching never interrupts it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from inspector.bridge.fx import hooks
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.hints import hints_for
from inspector.bridge.fx.signature import Argument, Form, form_of
from inspector.bridge.fx.stepping.patterns import PatternCall
from inspector.bridge.fx.watch import Watch, callers, watching
from inspector.bridge.stages import source_of
from inspector.bridge.torchao import hooks as torchao_hooks
from inspector.debug.graph_diff.replaying import replay
from inspector.debug.graph_diff.splitting import Hint, split
from inspector.ir.journal import Journal, PassRun, Refusal, Status, Step
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.passes.driver import Driver, Event


@dataclass
class _Change:
    """Its edits are applied. Without hints it is one rewrite."""

    step: Step
    hints: dict[int, Hint] | None = None
    is_match: bool = True


@dataclass
class Stepper:
    """Collects the changes of one pass. `rule` names those of which nothing closer is known."""

    follower: Follower
    rule: str
    author: Callable[..., Any] | None = None
    _events: list[_Change | Refusal | str] = field(default_factory=list)
    """A string is the name of a pass that begins."""
    _watch: Watch | None = None
    _call: PatternCall | None = None
    _decompositions: Mapping[Any, Callable[..., Any]] | None = None
    _failure: Exception | None = None
    _preparations: int = 0
    _is_behind: bool = False

    def prepare(self, form: Form | None, title: str, reason: str) -> bool:
        """Go on with another form that we made for the pass, and say whether that changed the program.

        If it did, it is a step of its own, unless the pass then changes nothing.
        """
        if step := self.follower.sync(form):
            self._events.append(_Change(replace(step, rule=title, title=title, reason=reason, inferred=True)))
            self._preparations += 1
        return step is not None

    def begin_pass(self, name: str, author: Callable[..., Any] | None) -> None:
        self.rule, self.author, self._decompositions = name, author, None
        self._events.append(name)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with watching(depth=1) as self._watch, hooks.announcing(self), torchao_hooks.announcing(self._between_phases):
            yield

    def flush(self, form: Form | None = None, rule: str = "", **details: Any) -> None:
        """Take in all that has changed. `form` is what the pass returned, and `details` are fields of the steps."""
        if self._failure:
            raise self._failure
        watch, self._is_behind = self._watch, False
        if watch:
            watch.take()
        step = self.follower.sync(form, replaced=watch.replaced if watch else {})
        if step:
            step = replace(
                step, rule=rule or self.rule, title=rule or self.rule, rule_source=source_of(self.author), **details
            )
            self._add(_Change(step, hints_for(self.follower, watch, step.rule, self._decompositions)))
        if watch:
            watch.replaced = {}

    @property
    def has_changes(self) -> bool:
        return any(isinstance(event, _Change) for event in self._events[self._preparations :])

    def discard(self) -> None:
        """Undo all that has not been recorded."""
        _undo([event.step for event in self._events if isinstance(event, _Change)], self.follower.program)
        self._events, self._preparations = [], 0

    def record(self, driver: Driver) -> bool:
        """Record what has been taken in, and say whether the program is now the live graph."""
        events = self._events if self.has_changes else self._events[self._preparations :]
        is_whole, program, start = len(events) == len(self._events), driver.program, driver.journal.position
        self.discard()
        made = _applied(events, program)
        if skip := {number - start for number in driver.options.skip if number > start}:
            # The pass has run to its end, so each step is found as usual and then made again without those.
            every = [PassRun(driver.pass_name, 0, 0), *made]
            _undo([event for event in every if isinstance(event, Step)], program)
            made = islice(replay(Journal(program), every, skip), 1, None)
        for event in made:
            if isinstance(event, PassRun):
                driver.begin_pass(event.name)
            elif isinstance(event, Refusal):
                driver.decline(event)
            else:
                is_whole &= event.status is not Status.SKIPPED
                driver.record(event)
        driver.refresh()
        return is_whole

    def _add(self, change: _Change) -> None:
        """A match is not a whole rewrite if the pass then mends its nodes or their weights by hand."""
        program, touched = self.follower.program, change.step.touched()
        made = [program.nodes[id_] for id_ in touched.added]
        has_weights = any(isinstance(node.attributes.get("value"), Tensor) for node in made)
        start = max((index for index, event in enumerate(self._events, 1) if isinstance(event, str)), default=0)
        for index, event in enumerate(self._events if made else ()):
            is_match = (
                isinstance(event, _Change)
                and event.is_match
                and event.hints is None
                and index >= max(start, self._preparations)
            )
            if (
                is_match
                and isinstance(event, _Change)
                and (has_weights or event.step.touched().added & touched.removed)
            ):
                later, self._events[index:] = self._events[index:], []
                self._events += [each for each in later if isinstance(each, Refusal)]
                change = _merged([*(each for each in later if isinstance(each, _Change)), change])
                break
        self._events.append(change)

    # What the hooks announce

    def before_patterns(self, module: Any, pattern: Any) -> None:
        assert self._watch is not None
        self._call = None
        if module.graph is self.follower.form.graph and not self._failure:
            touched = self._watch.take()
            with self.noting_failure():
                if self._is_behind or touched is None or any(node.graph is module.graph for node in touched):
                    self.flush()
                self._call = PatternCall(self.follower, pattern, next(iter(callers()), None))

    def matched(self, matcher: Any, graph: Any, matches: list[Any]) -> None:
        if self._call and graph is self.follower.form.graph:
            with self.noting_failure():
                self._events += self._call.matched(matcher, graph, matches)

    def replaced(self, match: Any) -> None:
        if not self._call or not self._watch:
            return
        # A replacement's own attributes reach the module only after the last match.
        if any(getattr(node, "op", "") in ("get_attr", "call_module") for node in match.replacements):
            self._call, self._is_behind = None, True
            return
        with self.noting_failure():
            step = self.follower.sync(touched=self._watch.take(), weights=False, replaced=self._watch.replaced)
            self._watch.replaced = {}
            described = self._call.described(step or Step("", "", ""), match)
            self._events += [_Change(described)] if step else []

    def after_patterns(self) -> None:
        self._events += self._call.turned_down() if self._call else ()
        self._call = None

    def _between_phases(self, module: Any, rule: str) -> None:
        """The pass may work on a copy. A subgraph or another model has other placeholders, and is not followed."""
        ours, form = self.follower.form, form_of(module)
        roles = ours.signature.inputs or [Argument(0)] * len(ours.placeholders)
        names = [node.name for node, role in zip(ours.placeholders, roles, strict=False) if isinstance(role, Argument)]
        if [node.name.removesuffix("_1") for node in form.placeholders] == [name.removesuffix("_1") for name in names]:
            self.reach(form, rule)

    def reach(self, form: Form, rule: str = "", has_notes: bool = True) -> None:
        """`flush` for a hook inside the pass, which goes on whatever happens. Later changes are named afresh."""
        if self._watch and not has_notes:
            self._watch.notes.clear()
        if not self._failure:
            with self.noting_failure():
                self.flush(form, rule)
        self._decompositions = None
        if self._watch:
            self._watch.notes.clear()

    def add(self, event: Step | Refusal) -> None:
        """A step whose edits are applied, or a refusal, that a hook knows of."""
        self._events.append(_Change(event, is_match=False) if isinstance(event, Step) else event)

    def decomposing(self, table: Mapping[Any, Callable[..., Any]]) -> None:
        self._decompositions = table

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """The pass goes on as it would without us, and the failure is raised when it is over."""
        try:
            yield
        except Exception as error:
            self._failure, self._call = error, None


def _merged(changes: list[_Change]) -> _Change:
    hints: dict[int, Hint] = {}
    replaced: dict[int, int] = {}
    for order, change in enumerate(changes):
        step = change.step
        own = dict.fromkeys(step.touched().added | step.touched().removed, Hint(order, step.rule, step.rule_source))
        hints = (own if change.hints is None else change.hints) | hints
        later = dict(step.replaced)
        replaced = {old: later.get(new, new) for old, new in replaced.items()} | later
    made = tuple(edit for change in changes for edit in change.step.edits)
    return _Change(replace(changes[-1].step, edits=made, replaced=tuple(replaced.items())), hints)


def _applied(events: list[_Change | Refusal | str], program: Program) -> Iterator[Event]:
    """Each step is applied when it is yielded."""
    for event in events:
        if isinstance(event, str):
            yield PassRun(event, 0, 0)
        elif isinstance(event, Refusal):
            if (node := program.nodes.get(event.subject or -1)) and node.alive:
                yield event
        else:
            for edit in event.step.edits:
                edit.apply(program)
            yield from [event.step] if event.hints is None else split(program, event.step, event.hints)


def _undo(steps: list[Step], program: Program) -> None:
    for step in reversed(steps):
        for edit in reversed(step.edits):
            edit.revert(program)
