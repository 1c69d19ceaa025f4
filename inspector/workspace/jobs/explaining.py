"""The job that says what is known of the selected node, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.device_facts import NOWHERE
from inspector.analysis.explanation import Explanation
from inspector.analysis.overlap import Footprint, Overlap, internal_overlap, overlap_status, repeats_elements
from inspector.analysis.shape_facts import fact_text
from inspector.errors import counted
from inspector.ir.graph import Site, Value
from inspector.ir.types import TensorType
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report

_MOST_VALUES = 4


class Answer(NamedTuple):
    """`subject` is a value's name, or empty for the node itself. `chain` has the nodes behind the answer."""

    subject: str
    question: str
    answer: str
    why: list[str]
    chain: list[Site]


class Answers(NamedTuple):
    position: int
    site: Site
    answers: list[Answer]


def explain(work: Investigation, report: Report, position: int, site: Site) -> Answers:
    look = Look.at(work, position)
    found = [
        Answer(repr(named), question, answer, why.lines, look.sites(why.nodes))
        for named, value in look.outputs(site)[:_MOST_VALUES]
        for question, answer, why in _about(look, value)
    ]
    node = look.survey.flat.nodes.get(site)
    if node and node.kind not in ("prim::Param", "prim::Return"):
        why = look.survey.liveness.why(node)
        answer = "alive" if look.survey.liveness.is_live(node) else "dead"
        found.append(Answer("", "node", answer, why.lines, look.sites(why.nodes)))
    return Answers(position, site, found)


def _about(look: Look, value: Value) -> Iterator[tuple[str, str, Explanation]]:
    survey = look.survey
    fact = survey.shapes.of(value)
    if isinstance(fact, TensorType):
        yield "shape", fact_text(fact) or "not known", Explanation(survey.symbolic.why(value), [])
    if (where := survey.devices.of(value)) is not NOWHERE:
        certainty = "" if where.device else where.certainty.value
        yield (
            "device",
            ", ".join(filter(None, (str(where) if where.devices else "", certainty))),
            survey.devices.why(value),
        )
    if isinstance(fact, TensorType):
        group = survey.alias_sets.set_of.get(value)
        answer = f"set {group.name}, {counted(len(group.values), 'value')}" if group else "none"
        yield "aliases", answer, survey.alias_sets.why(value)
    if survey.audit and value in survey.audit.observed:
        yield "overlap", *_overlap(look, value, survey.audit.observed[value].footprint)


def _overlap(look: Look, value: Value, footprint: Footprint) -> tuple[str, Explanation]:
    audit = look.survey.audit
    assert audit is not None
    sharers = [other for other, seen in audit.observed.items() if seen.footprint.storage == footprint.storage]
    closest = audit.closest.get(value)
    status, why = overlap_status(footprint, closest) if closest else (Overlap.NO, "it shares no storage with them")
    lines = [
        f"Against its node's inputs the status is “{status}”: {why}.",
        f"It has sizes {list(footprint.sizes)} and strides {list(footprint.strides)} at offset {footprint.offset}, "
        f"in a storage of {footprint.storage_bytes:,} bytes that {counted(len(sharers), 'value')} used in the run.",
        f"Overlap with itself: {internal_overlap_text(footprint)}.",
    ]
    return f"{status}, with its inputs", Explanation(lines, [other.node for other in sharers])


def internal_overlap_text(footprint: Footprint) -> str:
    status = internal_overlap(footprint)
    if status is not Overlap.TOO_HARD:
        return "no" if status is Overlap.NO else "yes"
    return f"too hard; exactly, {exact_text(repeats_elements(footprint))}"


def exact_text(answer: bool | None) -> str:
    return "not known" if answer is None else "yes" if answer else "no"
