"""`inspector.fuzz`."""

from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from inspector.api.loading import USUAL_WAYS, Capture, timeline_of, ways_of
from inspector.api.passes import Passes, is_fx, listed, named_pass
from inspector.api.report import Report, report_of
from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.recording.file import read_recording
from inspector.passes.catalogue import Catalogue, Pass
from inspector.passes.notation import PassCall, Stage, Stages, parse_pipeline, switched_on
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.request import Request
from inspector.workspace.fuzzing.campaign import Plan
from inspector.workspace.fuzzing.results import Finding, Summary
from inspector.workspace.fuzzing.running import campaign_of, quick, sites_in


class Findings(list[Report]):
    """A report for each distinct failure. It prints as a summary, which says how much was tried."""

    def __init__(self, reports: list[Report], summary: Summary) -> None:
        super().__init__(reports)
        self.made, self.valid, self.fired = summary.made, summary.valid, summary.fired
        self._text = "\n".join(
            [summary.headline, *(f"- {each.headline}" for each in summary.findings), *summary.lines()]
        )

    def __repr__(self) -> str:
        return self._text


def fuzz(
    model: object = None,
    inputs: object = None,
    passes: Passes = "freeze",
    programs: int = Plan.programs,
    seed: int = 0,
    save_to: str | PathLike[str] | None = None,
    *,
    capture: Capture | None = None,
    tolerance: float | None = None,
    min_snr: float | None = None,
) -> Findings:
    """Try `passes` on variants of the places in the model where they fire, or on random programs if it is None.

    With `save_to`, a folder, each report has the `path` of its reproducer.
    """
    if type(programs) is not int or programs < 1:
        raise InspectorError(f"programs must be a whole number from 1 up, and not {programs!r}")
    request, sites, timeline = Request(tolerance=tolerance, min_snr=min_snr), [], None
    if model is not None:
        starts_with_fx = any(is_fx(first, False) for first in listed(passes)[:1])
        ways = ways_of(capture, ("fx", "export") if starts_with_fx else USUAL_WAYS)
        timeline = timeline_of(model, inputs, ways, None, 1, with_saved_steps=False)
    stages, own = _pipeline(passes, bool(timeline and timeline._is_scripted))
    if timeline:
        work = timeline._work
        if own.passes and not isinstance(model, str | PathLike | list | tuple):
            from inspector.bridge.fx.stepping.passes import in_dialect_of

            own = Catalogue(in_dialect_of(work.journal, own.passes))
        work.append(quick(stages), catalogue() | own)
        request, sites = replace(work.request, tolerance=tolerance, min_snr=min_snr), sites_in(work)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="pass-inspector-")) if save_to is None else save_to)
        summary = campaign_of(request, stages, Plan(programs, seed, folder), own).run(sites)
        return Findings([_report(finding, save_to is not None) for finding in summary.findings], summary)


def _pipeline(passes: Passes, is_scripted: bool) -> tuple[Stages, Catalogue]:
    stages, own, known = list[Stage](), dict[str, Pass](), catalogue()
    for each in listed(passes):
        if isinstance(each, str):
            stages += switched_on(parse_pipeline([each]))
            continue
        name, pass_ = named_pass(each, is_scripted)
        while name in own or name in known:  # A reproducer that named one of ours would run that.
            name += "_"
        own[name] = pass_
        stages.append(PassCall(name))
    return tuple(stages), Catalogue(own)


def _report(finding: Finding, is_kept: bool) -> Report:
    report = report_of(read_recording(Archive.open(finding.path)).journal, finding.report)
    places = [f"Reproducer: {finding.path}", *[f"Script: {finding.script}"] * bool(finding.script)] * is_kept
    text = "\n".join([f"{finding.headline}.", "", finding.listing.rstrip(), "", str(report), *places])
    reason = f"{finding.headline}: {report.reason}"
    return replace(report, reason=reason, path=finding.path if is_kept else None, _text=text)
