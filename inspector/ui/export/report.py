"""The page: the verdict, the passes, the errors and the coverage. `markup` escapes all text that goes into it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from inspector.debug.check import CheckOptions, Point, Report
from inspector.debug.numerics.measures import Error, describe
from inspector.debug.values.pairing import Pairing, pair_values
from inspector.debug.verdicts import Pair, Verdict
from inspector.errors import counted
from inspector.formats.outputs import replacing
from inspector.formats.recording.paths import ShortPaths
from inspector.ir.journal import Journal, PassRun
from inspector.ui.export.report_culprit import culprit
from inspector.ui.export.report_style import style_sheet
from inspector.ui.widgets.markup import Html, join, number, sentence, tag
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs import messages
from inspector.workspace.jobs.checking import find_bad_step
from inspector.workspace.jobs.messages import relaying
from inspector.workspace.recordings.saving import recipe_of, require_harmless

_SIGNS = {Verdict.SAME: "✓", Verdict.LOSSY: "≈", Verdict.DIFFERENT: "✗", Verdict.BROKEN: "✗"}
_MOST_ROWS = 25
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    "style-src 'unsafe-inline'\">"
)


def export_report(
    work: Investigation, report: messages.Report, path: Path, found: Report | None, pairing: Pairing | None = None
) -> None:
    """A job. Whichever of the check and the pairing is not given is made first."""
    require_harmless(work, path)
    found = found or find_bad_step(work, report, CheckOptions()).report
    if pairing is None and found.verdict is not Verdict.BROKEN:
        position, settings = found.deciding.position, work.request.settings
        pairing = pair_values(work.journal, position, found.arguments, settings, relaying(report))
    report(messages.Progress("Writing the report"))
    text = page(work, found, pairing)
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def page(work: Investigation, report: Report, pairing: Pairing | None = None) -> str:
    files, paths = ", ".join(path.name for path in work.request.files), ShortPaths()
    deciding = report.deciding
    header = tag(
        "header",
        tag("p", "Pass Inspector check", look="eyebrow"),
        tag("h1", _verdict(report.verdict), " ", files),
        tag("p", sentence(paths.within(deciding.reason)), look="lead"),
        tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in _facts(work, report))),
        look=str(report.verdict),
    )
    sections = [
        ("The first bad step", culprit(work, report, paths)),
        ("Passes", _passes(work.journal, report)),
        (f"Results after step {deciding.position:,}", _results(deciding.pairs)),
        ("Intermediate values", _values(pairing) if pairing else ()),
        ("Coverage", _coverage(report, paths)),
    ]
    filled = (tag("section", tag("h2", title), body) for title, parts in sections if (body := join(parts, "\n")))
    head = tag("head", _HEAD, tag("title", f"{files}: {report.verdict}"), tag("style", Html(style_sheet())))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', tag('main', header, *filled)), lang='en')}\n"


def _facts(work: Investigation, report: Report) -> Iterator[tuple[str, str]]:
    recipe = recipe_of(work)
    facts = {
        "Pipeline": ", ".join(recipe.pipeline),
        "Steps": f"{report.end.position:,}, of which {len(report.points):,} judged",
        "Inputs": report.inputs,
        "Known bugs switched on": ", ".join(sorted(recipe.faults)),
        "Steps left out": ", ".join(map(str, sorted(recipe.skip))),
        "Calls": str(recipe.settings.calls) if recipe.settings.calls > 1 else "",
    }
    return ((name, text) for name, text in facts.items() if text)


def _passes(journal: Journal, report: Report) -> Iterator[Html]:
    points, blame = {point.position: point for point in report.points}, report.first_bad
    end, rows = report.end.position, []
    for stage, run in enumerate(journal.passes):
        if run.start < min(run.end, end):
            note = f"first bad step: {blame.step:,}" if blame and blame.stage == stage else ""
            rows.append(_pass_row(run, min(run.end, end), points, note))
    if rows:
        yield _table(("Pass", "Steps", "Verdict at its end", "Max error", "SNR"), rows, most=len(rows))
    active = {run.name for run in journal.passes if run.end > run.start}
    if idle := dict.fromkeys(run.name for run in journal.passes if run.name not in active):
        yield tag("p", f"Changed nothing: {', '.join(idle)}.", look="muted")


def _pass_row(run: PassRun, end: int, points: dict[int, Point], note: str) -> Sequence[str]:
    steps = f"{end:,}" if end == run.start + 1 else f"{run.start + 1:,}–{end:,}"
    name, point = join([tag("code", run.name), tag("span", note, look="note") if note else ""]), points.get(end)
    verdict = _verdict(point.verdict) if point else tag("span", "not judged", look="muted")
    return name, steps, verdict, *_figures(point)


def _results(pairs: list[Pair]) -> Iterator[Html]:
    rows = []
    for pair in sorted(pairs, key=lambda pair: (-pair.verdict, pair.snr)):
        kinds = " against ".join(dict.fromkeys(map(describe, (pair.eager, pair.optimized))))
        rows.append((tag("code", pair.name), kinds, _verdict(pair.verdict), *_figures(pair)))
    if rows:
        yield _table(("Value", "Type", "Verdict", "Max error", "SNR"), rows)


def _values(pairing: Pairing) -> Iterator[Html]:
    first = pairing.first_divergence
    differing = [value for value in pairing.values.values() if value.accumulated.max_error]
    differing.sort(key=lambda value: (value is not first, not value.diverges, value.accumulated.snr))
    summary = f" {len(differing):,} of {counted(len(pairing.values), 'paired value')} are not exactly equal."
    found = ("The first to diverge is ", tag("code", first.label), ".") if first else ("No paired value diverges.",)
    yield tag("p", *found, summary)
    if differing:
        rows = [(tag("code", each.label), *_figures(each.local), *_figures(each.accumulated)) for each in differing]
        yield _table(("Value", "Local error", "SNR", "Accumulated error", "SNR"), rows)
        yield tag("p", "The local error is a node's own share: it was given the eager run's operands.", look="muted")


def _coverage(report: Report, paths: ShortPaths) -> Iterator[Html]:
    yield tag("p", "The verdict holds for these inputs, and says nothing of what did not run.", look="muted")
    yield tag("ul", *(tag("li", paths.within(line)) for line in report.coverage.lines(_MOST_ROWS)))


def _verdict(verdict: Verdict) -> Html:
    return tag("span", f"{_SIGNS[verdict]} {verdict}", look=f"verdict {verdict}")


def _figures(error: Error | Point | Pair | None) -> tuple[str, str]:
    if error is None:
        return "", ""
    return number(error.max_error), f"{error.snr:.1f} dB" if math.isfinite(error.snr) else "–"


def _table(headings: Iterable[str], rows: Sequence[Sequence[str]], most: int = _MOST_ROWS) -> Html:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows[:most]))
    more = tag("caption", f"and {len(rows) - most:,} more, none worse") if len(rows) > most else ""
    return tag("div", tag("table", more, head, body), look="scrolls")
