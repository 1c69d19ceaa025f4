"""The check of a live model. The passes are held to the captured program, and that in turn to eager PyTorch."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from inspector.debug.check import CheckOptions
from inspector.workspace.engine.checking import Checked, check
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.sources import LiveSource

if TYPE_CHECKING:
    from inspector.bridge.live import LiveModel


def check_live(work: Investigation, live: LiveModel, hunt: bool) -> tuple[Investigation, Checked]:
    """If only hunting or the gradients show the capture to be wrong, the investigation is one of the capture alone."""
    hunted = live.hunt(work.request.settings) if hunt else None
    refused, failed = (tuple(hunted.left_out.items()), hunted.failed) if hunted else ((), None)
    options, report = check(work, CheckOptions(hunt=hunt and not failed, refused=refused))
    if report.verdict.is_bad:
        return work, Checked(options, report)
    if failed := failed or (live.spoiled_gradients() if work.request.backward else None):
        alone = Investigation(replace(work.request, backward=False), source=LiveSource(failed))
        return alone, check(alone)
    if live.finding and live.finding.doubt:
        end = replace(report.end, reason=f"{report.end.reason}; it could not be held to eager PyTorch")
        report = replace(report, end=end)
    return work, Checked(options, report)
