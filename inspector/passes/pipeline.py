"""Running a pipeline."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

from inspector.ir.journal import Journal, Status, Step
from inspector.ir.verifier import verify
from inspector.passes.catalogue import Catalogue
from inspector.passes.driver import Driver, Listener, Stop
from inspector.passes.faults import require_faults, swaps_for
from inspector.passes.notation import FixedPoint, PassCall, Stage, parse_pipeline, switched_on
from inspector.passes.options import Options
from inspector.passes.planning.plan_memory import discard_plan
from inspector.passes.table import BUILT_IN, PASSES

_MOST_ITERATIONS = 50
"""Sound passes reach a fixed point in a few iterations; this only stops two that undo each other."""


def run_pipeline(
    journal: Journal,
    pipeline: Sequence[str | Stage],
    options: Options | None = None,
    listener: Listener | None = None,
    catalogue: Catalogue = BUILT_IN,
) -> None:
    """Run stages in order, parsed or as written, adding their steps to a journal that stands at its end."""
    options = options or Options()
    stages = switched_on(
        stage for each in pipeline for stage in (parse_pipeline([each]) if isinstance(each, str) else [each])
    )
    catalogue.require_known(stages)
    require_faults(options.faults)
    if options.stop is not None and options.stop <= journal.position:
        return
    with suppress(Stop):
        _run(Driver(journal, options, listener, swaps_for(options.faults)), catalogue, stages, repeating=False)


def _run(driver: Driver, catalogue: Catalogue, stages: Sequence[Stage], repeating: bool) -> None:
    for stage in stages:
        if isinstance(stage, FixedPoint):
            _run_to_fixed_point(driver, catalogue, stage.calls, repeating)
            continue
        with driver.at_most(stage.steps) if stage.steps else nullcontext():
            if stage.name in catalogue.pipelines:
                _run(driver, catalogue, catalogue.stages_of(stage), repeating)
            else:
                _run_pass(driver, catalogue, stage, repeating)


def _run_to_fixed_point(driver: Driver, catalogue: Catalogue, calls: Sequence[PassCall], repeating: bool) -> None:
    """Go round until every call has run once since the last change."""
    unchanged = 0
    for turn in range(_MOST_ITERATIONS * len(calls)):
        before = driver.journal.position
        _run(driver, catalogue, [calls[turn % len(calls)]], repeating or turn >= len(calls))
        unchanged = unchanged + 1 if driver.journal.position == before else 0
        if unchanged == len(calls):
            return


def _run_pass(driver: Driver, catalogue: Catalogue, call: PassCall, repeating: bool) -> None:
    before, pass_ = driver.journal.position, catalogue.pass_named(call.name)
    assert pass_ is not None
    driver.begin_pass(call.name, only_if_active=repeating)
    if call.name in PASSES and driver.idle.get(call.name) == (call, before):
        return  # It found nothing to do in this very program.
    if not pass_.keeps_plan:
        driver.attempt(discard_plan, driver.program.graph.block.head)
    pass_.given(call)(driver)
    if driver.journal.position == before:
        driver.idle[call.name] = call, before
    elif flaw := verify(driver.program, pass_.edits_classes):
        reason = f"{call.name} left the program malformed: {flaw}"
        driver.record(Step("verifier", "verifier", reason, status=Status.FAILED))
        raise Stop
