"""The job that annotates the graph on show: its overlay, the labels on its edges, and its problems."""

from functools import cache
from typing import NamedTuple

from inspector.analysis.audit import Severity
from inspector.analysis.device_facts import NOWHERE
from inspector.analysis.explanation import label
from inspector.analysis.shape_facts import meet, same
from inspector.ir.dtypes import DType
from inspector.ir.graph import Site
from inspector.ir.tensor import format_sizes
from inspector.ir.types import TensorType
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay
from inspector.workspace.overlays.plugin_overlays import colouring_for


class Problem(NamedTuple):
    severity: Severity
    title: str
    message: str
    site: Site | None

    @property
    def counts(self) -> bool:
        """Whether it is more than a note."""
        return self.severity is not Severity.NOTE


class Insight(NamedTuple):
    position: int
    overlay: Overlay | None
    labels: dict[Site, EdgeLabel]
    problems: list[Problem]
    was_run: bool
    devices: dict[Site, str]

    def describe(self, value: Site) -> str:
        """A value's shape and device, a line each."""
        return f"{self.labels[value].text if value in self.labels else ''}\n{self.devices.get(value, '')}"


def annotate(
    work: Investigation, report: Report, position: int, anchor: Site | None = None, with_run: bool = False
) -> Insight:
    """With a run, what it observes fills the gaps in the shapes, and it audits the analyses."""
    chosen = colouring_for(work.request) if work.request.overlay else None
    if chosen and chosen.prepare:
        chosen.prepare(work, position)
    look = Look.at(work, position)
    audit = look.audit if with_run else None
    overlay = chosen.make(look, anchor) if chosen else None
    return Insight(
        position, overlay, _edge_labels(look), _problems(look), bool(audit or look.survey.audit), _devices(look)
    )


def _edge_labels(look: Look) -> dict[Site, EdgeLabel]:
    shapes, audit = look.survey.shapes, look.survey.audit
    # Equal labels are one object, which the window unpickles once.
    labels, shared = {}, cache(EdgeLabel)
    for site, value in look.values():
        by_rule = shapes.of(value)
        seen = audit.observed.get(value) if audit else None
        fact = meet(by_rule, seen.type) if seen else by_rule
        if isinstance(fact, TensorType) and (text := _shape_text(look.survey.symbolic.over(fact, value))):
            labels[site] = shared(text, not same(fact, by_rule))
    return labels


def _devices(look: Look) -> dict[Site, str]:
    devices, text = look.survey.devices, cache(str)
    return {site: text(where) for site, value in look.values() if (where := devices.of(value)) != NOWHERE}


def _shape_text(fact: TensorType) -> str:
    """Most tensors are float32, so only the other dtypes are spelled out."""
    dtype = fact.dtype if fact.dtype is not DType.FLOAT32 or fact.sizes is None else None
    return f"{'' if fact.sizes is None else format_sizes(fact.shape or ())} {dtype or ''}".strip()


def _problems(look: Look) -> list[Problem]:
    survey = look.survey
    problems = [
        Problem(finding.severity, label(finding.node), finding.message, survey.sites.get(finding.node))
        for finding in survey.findings()
    ]
    if look.run_failure:
        site = getattr(look.run_failure, "site", None)
        culprit = survey.sites.get(survey.flat.program.nodes[site[-1]]) if site else None
        problems.insert(0, Problem(Severity.ERROR, "the run", str(look.run_failure), culprit))
    return problems
