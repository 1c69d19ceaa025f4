"""Running passes and pipelines by name."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from inspector.errors import InspectorError, did_you_mean
from inspector.ir.journal import Journal, Status, Step
from inspector.ir.verifier import verify
from inspector.passes.driver import Driver, Listener, Stop
from inspector.passes.options import Options
from inspector.passes.planning.plan_memory import discard_plan
from inspector.passes.table import BUILT_IN, FAULTS, Begun, Catalogue, Pass, Repeat, Stage, read_stage

_MOST_ROUNDS = 50
"""Sound passes settle in a few rounds; this only stops two that undo each other."""


def run_pipeline(
    journal: Journal,
    names: Sequence[str],
    options: Options | None = None,
    listener: Listener | None = None,
    catalogue: Catalogue = BUILT_IN,
) -> None:
    """Run passes and pipelines in order, adding their steps to a journal that stands at its end."""
    options = options or Options()
    check_names(names, options.faults, catalogue)
    if options.stop is not None and options.stop <= journal.position:
        return
    swaps = {FAULTS[name].sound: FAULTS[name].mistake for name in options.faults}
    with suppress(Stop):
        _run(Driver(journal, options, listener, swaps), catalogue, names, repeating=False)


def check_names(names: Iterable[str], faults: Iterable[str] = (), catalogue: Catalogue = BUILT_IN) -> None:
    stages = [*catalogue.pipelines, *catalogue.passes]
    names = [name for text in names for name in catalogue.unknown(text)]
    for what, given, known in (("pass or pipeline", names, stages), ("fault", faults, list(FAULTS))):
        for name in given:
            if name not in known:
                hint = did_you_mean(name, known, "`inspector list` shows them")
                raise InspectorError(f"there is no {what} called {name!r}{hint}")


def _run(driver: Driver, catalogue: Catalogue, stages: Sequence[Stage], repeating: bool) -> None:
    for stage in (read_stage(each) if isinstance(each, str) else each for each in stages):
        if isinstance(stage, Repeat):
            _repeat(driver, catalogue, stage, repeating)
        elif isinstance(stage, Begun):
            with driver.at_most(stage.steps):
                _run(driver, catalogue, [stage.name], repeating)
        elif stage in catalogue.pipelines:
            _run(driver, catalogue, catalogue.pipelines[stage].stages, repeating)
        elif pass_ := catalogue.pass_named(stage):
            _run_pass(driver, stage, pass_, repeating)
        else:
            check_names([stage], (), catalogue)


def _repeat(driver: Driver, catalogue: Catalogue, group: Repeat, repeating: bool) -> None:
    """Go round until every stage has run once since the last change."""
    unchanged = 0
    for turn in range(_MOST_ROUNDS * len(group.stages)):
        before = driver.journal.position
        _run(driver, catalogue, [group.stages[turn % len(group.stages)]], repeating or turn >= len(group.stages))
        unchanged = unchanged + 1 if driver.journal.position == before else 0
        if unchanged == len(group.stages):
            return


def _run_pass(driver: Driver, name: str, pass_: Pass, repeating: bool) -> None:
    before = driver.journal.position
    driver.begin_pass(name, only_if_active=repeating)
    driver.attempt(discard_plan, driver.program.graph.block.head)
    pass_.run(driver)
    if driver.journal.position > before and (flaw := verify(driver.program, pass_.edits_classes)):
        driver.record(Step("verifier", "verifier", f"{name} left the program malformed: {flaw}", status=Status.FAILED))
        raise Stop
