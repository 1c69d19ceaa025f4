"""The job that fuzzes the pipeline."""

from copy import deepcopy

from inspector.errors import InspectorError
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.fuzzing.campaign import Plan
from inspector.workspace.fuzzing.results import Summary
from inspector.workspace.fuzzing.running import campaign_of, sites_in
from inspector.workspace.jobs.messages import Partial, Progress, Report

FIRST_PLAN = Plan(programs=300)
_PROGRAMS_A_REPORT = 25


def fuzz(work: Investigation, report: Report, plan: Plan = FIRST_PLAN) -> Summary:
    """The summary is reported as it grows, so that a cancelled run keeps what it found."""
    if not work.made_by:
        raise InspectorError("these steps were not made by passes that can be run again, so there is nothing to fuzz")
    campaign = campaign_of(work.request, work.made_by, plan)

    def progress(text: str, done: int, total: int) -> None:
        report(Progress(text, done, total))
        if done % _PROGRAMS_A_REPORT == 0:
            report(Partial(deepcopy(campaign.summary)))

    return campaign.run(sites_in(work), progress, lambda finding: report(Partial(deepcopy(campaign.summary))))
