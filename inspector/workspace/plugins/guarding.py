"""A plugin's functions, wrapped so that whatever goes wrong in them is reported with its place."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from inspect import unwrap
from traceback import extract_tb, format_exception_only
from typing import Any

from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.ir.graph import Node
from inspector.passes.driver import Driver, Failure, Stop, title_of
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, Rule
from inspector.passes.table import Pass
from inspector.workspace.plugins.declaring import Declared
from inspector.workspace.plugins.watching import Place, PluginError, note, story, watched

_SECONDS_A_NODE = 0.001
_STEPS_A_NODE, _STEPS_AT_LEAST = 20, 1000


def place_of(declared: Declared, seconds: float) -> Place:
    code = unwrap(declared.function).__code__
    return Place(f"the {declared.kind} {declared.name}", code.co_filename, code.co_firstlineno, seconds)


def told(error: BaseException, file: str) -> str:
    return story(extract_tb(error.__traceback__), file, "".join(format_exception_only(error)).strip())


@contextmanager
def guarded(place: Place) -> Iterator[None]:
    """Anything but a pass: a failure is a `PluginError`."""
    with watched(place):
        try:
            yield
        except (Exception, SystemExit) as error:
            raise PluginError(f"{place.what} failed.\n{told(error, place.file)}") from error


def guarded_kernel(declared: Declared, seconds: float) -> Callable[..., Any]:
    place = place_of(declared, seconds)

    @wraps(declared.function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            with guarded(place):
                return declared.function(*arguments, **keywords)
        except PluginError as error:
            raise (CannotRunError if isinstance(error.__cause__, CannotRunError) else RunError)(str(error)) from error

    return run


def guarded_pass(declared: Declared, seconds: float) -> Pass:
    place = place_of(declared, seconds)._replace(pass_name=declared.name)
    return Pass(partial(_run_pass, declared, place), declared.summary)


def _run_pass(declared: Declared, place: Place, driver: Driver) -> None:
    nodes = sum(1 for _ in driver.program.graph.walk())
    if place.seconds > 0:
        place = place._replace(seconds=place.seconds + nodes * _SECONDS_A_NODE)
    sweeper = Sweeper(driver, place, _STEPS_AT_LEAST + nodes * _STEPS_A_NODE)
    try:
        with watched(place._replace(position=driver.journal.position)):
            _run_fx(declared, driver) if declared.kind == "fx pass" else declared(sweeper)
    except Stop:
        raise
    except (Exception, SystemExit) as error:
        is_own = any(frame.filename == place.file for frame in extract_tb(error.__traceback__))
        if isinstance(error, InspectorError) and not is_own:
            raise  # As when torch is not installed.
        driver.record(place.failure(told(error, place.file)))


def _run_fx(declared: Declared, driver: Driver) -> None:
    from inspector.bridge.table import fx_pass

    fx_pass(declared.function).run(driver)


class Sweeper:
    """What a plugin's pass is given: the program's nodes, and the ways to try a rule on them."""

    def __init__(self, driver: Driver, place: Place, most_steps: int) -> None:
        self._driver, self._place = driver, place
        self._start, self._most_steps = driver.journal.position, most_steps

    @property
    def nodes(self) -> list[Node]:
        """Those of the entry graph at every depth, in program order."""
        return list(self._driver.program.graph.walk())

    def sweep(self, *rules: Rule, nodes: Iterable[Node] | None = None) -> bool:
        """Try the rules on each node until one applies to it, and say whether any did."""
        journal, before = self._driver.journal, self._driver.journal.position
        if before - self._start >= self._most_steps:
            raise RuntimeError(f"the pass has made {before - self._start:,} steps, so its rules may undo each other")
        self._driver.sweep(*map(self._guarded, rules), nodes=nodes)
        note(self._place._replace(position=journal.position))
        return any(step.edits for step in journal.steps[before:])

    def _guarded(self, rule: Rule) -> Rule:
        if isinstance(rule, Declared) and rule.rule:
            rule = rule.rule
        if not isinstance(rule, Rule):
            raise TypeError(f"{getattr(rule, '__name__', rule)} is no rule: put @rewrite(...) or @pattern(...) on it")
        code = unwrap(rule.function).__code__
        place = self._place._replace(file=code.co_filename, line=code.co_firstlineno, rule=rule.name)

        @wraps(rule.function)
        def attempt(node: Node, edit: Rewrite) -> Outcome:
            note(place._replace(position=self._driver.journal.position, subject=node.id, title=title_of(node)))
            try:
                outcome = rule.function(node, edit)
            except (Exception, SystemExit) as error:
                raise Failure(told(error, place.file)) from error
            if mistake := _mistake(outcome, edit):
                raise Failure(mistake)
            return outcome

        return replace(rule, function=attempt)


def _mistake(outcome: object, edit: Rewrite) -> str | None:
    if outcome is None and edit.edits:
        return "The rule edited the program and returned None. Return Applied(reason) to keep the edits."
    if not isinstance(outcome, Applied | Declined | None):
        return f"A rule returns Applied(reason), Declined(reason) or None, and this one returned {outcome!r:.60}."
    if outcome and not isinstance(outcome.reason, str):
        return f"A reason is a string, and not {outcome.reason!r:.60}."
    return _undefined_use(edit) if isinstance(outcome, Applied) else None


def _undefined_use(edit: Rewrite) -> str | None:
    """The verifier would find it after the pass. Found now, only this rewrite is lost."""
    touched = [edit.program.nodes[made.node] for made in edit.edits if hasattr(made, "node")]
    users = [user for node in touched for value in node.outputs for user in value.users]
    for node in dict.fromkeys([*touched, *users]):
        for value in node.inputs if node.alive else ():
            if not value.node.alive or not value.node.dominates(node):
                return f"The rewrite left a malformed {node.kind}: {value!r} is used where it is not defined."
    return None
