"""The results that a recording keeps. Like its vocabulary, these tables are part of the format."""

from collections.abc import Callable, Mapping
from typing import Any

from inspector.debug.check import Blame, CheckOptions, Coverage, Point, Report
from inspector.debug.observing import Place
from inspector.debug.verdicts import Comparison, LocalError, Pair, Verdict
from inspector.debug.watching import UnrunBlock
from inspector.formats.recording.conformance import conforming
from inspector.formats.recording.paths import ShortPaths
from inspector.formats.recording.vocabulary import Choice, Finding, Record, Vocabulary
from inspector.workspace.engine.checking import Checked
from inspector.workspace.jobs.checking import Compared

FINDINGS = Vocabulary(
    [
        Choice("verdict", same=Verdict.SAME, lossy=Verdict.LOSSY, different=Verdict.DIFFERENT, broken=Verdict.BROKEN),
        Record("place", Place, "call kind path"),
        Record("pair", Pair, "place eager optimized max_error snr verdict reason excess float64_error"),
        Record(
            "comparison",
            Comparison,
            "position verdict reason pairs site unpaired notes fault losses agreement is_judged",
        ),
        Record(
            "local-error",
            LocalError,
            "operator modules source site nodes snr allowed has_grid clipped narrowed_to part",
        ),
        Record("compared", Compared, "comparison coverage"),
        Record("point", Point, "position verdict max_error snr"),
        Record("blame", Blame, "stage pass_name step evidence rule phase modules source"),
        Record("unrun-block", UnrunBlock, "site block description only_raises"),
        Record("coverage", Coverage, "inputs left_out unrun unpaired notes"),
        Record("report", Report, "verdict first_bad end points coverage inputs arguments graph graphs"),
        Record("check-options", CheckOptions, "final scan hunt tolerance end min_snr refused"),
        Record("checked", Checked, "options report"),
    ]
)
KEPT: dict[str, tuple[str, Any]] = {
    "comparison": ("comparison", Compared),
    "check": ("blame", Checked),
    "points": ("points", dict[int, Point]),
}
"""By the name in the file: the name among the findings, and the type. All else is worked out when it is shown."""


def worth_keeping(results: Mapping[str, Any]) -> dict[str, Any]:
    """As a recording takes them."""
    paths = ShortPaths()

    def plain(value: Any) -> Any:
        if kind := FINDINGS.by_class.get(type(value)):
            values = [paths.within(each) if isinstance(each, str) else plain(each) for each in kind.values(value)]
            return Finding(kind.name, tuple(values))
        return _within(value, plain)

    return {key: plain(results[name]) for key, (name, type_) in KEPT.items() if conforming(type_)(results.get(name))}


def of_check(checked: Checked) -> dict[str, Any]:
    """The results that the window would have after this check and a run at the step that decides it."""
    report = checked.report
    points = {point.position: point for point in report.points}
    return {"comparison": Compared(report.deciding, report.coverage), "blame": checked, "points": points}


def restored(saved: Mapping[str, Any]) -> dict[str, Any]:
    """As `worth_keeping` takes them. One that cannot be read is left out, and can be computed again."""

    def built(value: Any) -> Any:
        if isinstance(value, Finding):
            return FINDINGS.by_name[value.kind].build([built(each) for each in value.values])
        return _within(value, built)

    results = {}
    for key, (name, type_) in KEPT.items():
        try:
            result = built(saved[key])
        except (LookupError, RecursionError, TypeError, ValueError):
            continue
        if conforming(type_)(result):
            results[name] = result
    return results


def _within(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: change(item) for key, item in value.items()}
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value
