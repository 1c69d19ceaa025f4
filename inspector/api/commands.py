"""Loading, running and then showing or checking, each as one call."""

import tempfile
import warnings
from os import PathLike
from pathlib import Path
from subprocess import Popen

from inspector.api.compiling import with_defaults
from inspector.api.loading import USUAL_WAYS, Capture, timeline_of, ways_of
from inspector.api.passes import OnePass, Passes, is_fx, listed
from inspector.api.report import Report
from inspector.api.timeline import Timeline
from inspector.api.values import Batches
from inspector.bridge.inductor import is_compiled
from inspector.bridge.table import first_annotation
from inspector.passes.notation import spell


def _usual_ways(first: OnePass | None) -> tuple[Capture, ...]:
    """An FX pass expects the graph that FX itself makes of a module, or else that of export."""
    if first is None or not is_fx(first, False):
        return USUAL_WAYS
    takes_exported = callable(first) and "ExportedProgram" in first_annotation(first)
    return ("export", "script", "trace") if takes_exported else ("fx", "export", "script", "trace")


def _loaded(
    model: object, inputs: object, passes: Passes | None, capture: Capture | None, calls: int, backward: bool = False
) -> Timeline:
    ways = ways_of(capture, _usual_ways(next(iter(listed(passes or ())), None)))
    return timeline_of(model, inputs, ways, None, calls, with_saved_steps=passes is None, backward=backward)


def _after(timeline: Timeline, passes: Passes | None, calibration: Batches | None) -> Timeline:
    work = timeline._work
    default = () if work.request.passes else spell(work.pipeline)
    return timeline.run(default if passes is None else passes, calibration=calibration)


def show(
    model: object,
    inputs: object = None,
    passes: Passes | None = None,
    *,
    capture: Capture | None = None,
    calls: int = 1,
    calibration: Batches | None = None,
) -> Popen[bytes]:
    """Open the window on a model and the steps of `passes`, by default `freeze`. It is another process."""
    model, passes = with_defaults(model, passes)
    return _after(_loaded(model, inputs, passes, capture, calls), passes, calibration).show()


def check(
    model: object,
    inputs: object = None,
    passes: Passes | None = None,
    *,
    capture: Capture | None = None,
    calls: int = 1,
    calibration: Batches | None = None,
    hunt: bool = False,
    tolerance: float | None = None,
    min_snr: float | None = None,
    backward: bool = False,
) -> Report:
    """Whether `passes`, by default `freeze`, keep what the model computes; and if not, which step is to blame."""
    model, passes = with_defaults(model, passes)
    timeline = _loaded(model, inputs, passes, capture, calls, backward)
    if backward and passes is None and timeline._live:
        passes = "optimize"  # Freezing leaves no parameter to differentiate.
    return _after(timeline, passes, calibration).check(
        hunt=hunt, tolerance=tolerance, min_snr=min_snr, backward=backward
    )


def assert_preserves(
    model: object,
    inputs: object,
    passes: Passes | None = None,
    *,
    capture: Capture | None = None,
    calls: int = 1,
    calibration: Batches | None = None,
    hunt: bool = False,
    tolerance: float | None = None,
    min_snr: float | None = None,
    backward: bool = False,
    save_to: str | PathLike[str] | None = None,
) -> None:
    """Raise an `AssertionError` that names the first bad step, and save a recording that opens there."""
    __tracebackhide__ = True
    model, passes = with_defaults(model, passes)
    timeline = _loaded(model, inputs, passes, capture, calls, backward)
    start = 0 if is_compiled(model) else len(timeline._journal.steps)
    report = _after(timeline, passes, calibration).check(
        hunt=hunt, tolerance=tolerance, min_snr=min_snr, backward=backward
    )
    if report:
        if len(timeline._journal.steps) == start:
            warnings.warn("the passes changed nothing in this program, so nothing was tested", stacklevel=2)
        return
    path = Path(save_to or Path(tempfile.mkdtemp(prefix="pass-inspector-"), f"{timeline._name}.recording"))
    timeline.save(path)
    headline = f"step {report.step}, in {report.pass_name}, does not preserve the program"
    raise AssertionError(f"{headline}\n{report}\n\nTo see it: inspector {path}")
