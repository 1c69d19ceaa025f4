"""`inspector fuzz`."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import Any

from inspector.cli.check import add_tolerance_flags, terminal_progress
from inspector.cli.flags import add_shared_flags, at_least, request_from
from inspector.cli.opening import Opened
from inspector.debug.fuzzing.seeds import RuleSite
from inspector.errors import InspectorError
from inspector.passes.notation import parse_pipeline, spell, switched_on
from inspector.workspace.engine.catalogue import with_kernels
from inspector.workspace.engine.request import DEFAULT_PIPELINE
from inspector.workspace.fuzzing.campaign import Plan
from inspector.workspace.fuzzing.results import Summary
from inspector.workspace.fuzzing.running import campaign_of, quick, sites_in


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, files="*")
    add = parser.add_argument_group("fuzzing").add_argument
    add("--programs", type=at_least(1), default=Plan.programs, metavar="N", help="how many valid variants to try")
    add("-o", "--output", type=Path, metavar="FOLDER", help="where to save the reproducers (default: a temporary one)")
    add("--json", action="store_true", help="print the summary as JSON")
    add_tolerance_flags(add)


def run(arguments: Namespace) -> int:
    request = replace(request_from(arguments), tolerance=arguments.tolerance, min_snr=arguments.min_snr)
    if len(request.files) > 1:
        raise InspectorError("fuzz varies one program; name one file, or none to start from random programs")
    if request.skip or request.step is not None:
        raise InspectorError("--skip and --step number the rewrites of one program, and fuzz tries many")
    stages = switched_on(parse_pipeline(request.passes or DEFAULT_PIPELINE))
    plan, opened, sites = Plan(arguments.programs, arguments.seed, arguments.output), None, list[RuleSite]()
    with terminal_progress() as progress:
        if request.files:
            progress("Running the passes", 0, 1)
            opened = Opened(replace(request, passes=spell(quick(stages))) if request.passes else request)
            opened.run_to_step(by_default=True)
            stages, sites = stages if request.passes else opened.made_by, sites_in(opened)
        campaign = campaign_of(opened.request if opened else with_kernels(request), stages, plan)
        try:
            campaign.run(sites, progress)
        except KeyboardInterrupt:
            _print(campaign.summary, arguments.json)
            raise
    if opened:
        opened.tell_notices()
    _print(campaign.summary, arguments.json)
    return int(bool(campaign.summary.findings))


def _print(summary: Summary, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_as_json(summary), indent=2))
        return
    print(summary.headline[0].upper() + summary.headline[1:] + ".")
    for number, finding in enumerate(summary.findings, 1):
        print(f"\n{number}. {finding.headline}.\n   {finding.failure.verdict}: {finding.failure.last_line}\n")
        print(indent(finding.listing.rstrip(), "   "), end="\n\n")
        print(f"   To see it: inspector {finding.path}")
        if finding.script:
            print(f"   In plain PyTorch: python {finding.script}")
    print("", *summary.lines(), sep="\n")


def _as_json(summary: Summary) -> dict[str, Any]:
    findings = [
        {
            "verdict": str(each.failure.verdict),
            "pass": each.failure.pass_name,
            "rule": each.failure.rule,
            "condition": each.condition,
            "reason": each.failure.reason,
            "path": str(each.path),
            "script": each.script and str(each.script),
            "program": each.program,
            "times": each.times,
        }
        for each in summary.findings
    ]
    counts = {name: getattr(summary, name) for name in ("seed", "made", "valid", "fired", "rules")}
    rest = {"not_tested": summary.unusable, "not_counted": summary.dismissed, "seconds": summary.seconds}
    return {"findings": findings} | counts | rest
