"""The job that says what is known of the selected node, and why."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.device_facts import NOWHERE, Whereabouts
from inspector.analysis.explanation import Explanation
from inspector.analysis.overlap import (
    Footprint,
    Overlap,
    exact_overlap,
    internal_overlap,
    overlap_status,
    repeats_elements,
)
from inspector.analysis.shape_facts import fact_text
from inspector.errors import counted
from inspector.ir.graph import Site, Value
from inspector.ir.types import TensorType
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.sites import maker_of
from inspector.workspace.jobs.messages import Report

_MOST_VALUES, _MOST_SHARERS = 4, 8
VALUE_NAME = re.compile(r"%\w+(?:\.\w+)*")


class Answer(NamedTuple):
    """`subject` is a value's name, or empty for the node itself. `chain` has the nodes and values behind the answer."""

    subject: str
    question: str
    answer: str
    why: list[str]
    chain: list[Site]
    names: dict[str, Site]
    """Each value that `why` names, such as `%bias.3`. They are all in the chain."""


class Answers(NamedTuple):
    position: int
    site: Site
    answers: list[Answer]


def explain(work: Investigation, report: Report, position: int, site: Site) -> Answers:
    look = Look.at(work, position)
    found = [
        _answer(look, repr(named), *about)
        for named, value in look.outputs(site)[:_MOST_VALUES]
        for about in _about(look, named, value)
    ]
    node = look.survey.flat.nodes.get(maker_of(work.program, site) or site)
    if node and node.kind not in ("prim::Param", "prim::Return"):
        liveness = look.survey.liveness
        found.append(_answer(look, "", "node", "alive" if liveness.is_live(node) else "dead", liveness.why(node)))
    return Answers(position, site, found)


def _answer(look: Look, subject: str, question: str, answer: str, why: Explanation) -> Answer:
    """Whatever the words name is marked, and so is what links it."""
    spoken = dict.fromkeys(VALUE_NAME.findall(" ".join(why.lines)))
    values = {repr(value): value for _, value in look.values() if repr(value) in spoken} if spoken else {}
    sites = {link: look.site_of(link) or (link.id,) for link in (*why.chain, *values.values())}
    own = {repr(link): link for link in why.chain if isinstance(link, Value) and repr(link) in spoken}
    names = {name: sites[value] for name, value in (values | own).items()}
    return Answer(subject, question, answer, why.lines, list(sites.values()), names)


def _about(look: Look, named: Value, value: Value) -> Iterator[tuple[str, str, Explanation]]:
    survey = look.survey
    fact = survey.shapes.of(value)
    if isinstance(fact, TensorType):
        yield "shape", fact_text(fact) or "not known", Explanation(survey.symbolic.why(value), [])
    if survey.devices.of(value) is not NOWHERE:
        yield "device", *_device(look, named, value)
    if isinstance(fact, TensorType):
        group = survey.alias_sets.set_of.get(value)
        answer = f"set {group.name}, {counted(len(group.values), 'value')}" if group else "none"
        yield "aliases", answer, survey.alias_sets.why(value)
    if survey.audit and value in survey.audit.observed:
        yield "overlap", *_overlap(look, value, survey.audit.observed[value].footprint)


def _device(look: Look, named: Value, value: Value) -> tuple[str, Explanation]:
    """In the middle of `propagate-device`, it is what that pass knows so far."""
    walk = look.devices_so_far
    if walk is None or named not in walk.facts:
        return _device_text(look.survey.devices.of(value)), look.survey.devices.why(value)
    if named not in walk.known:
        return "not visited yet", walk.why(named)
    return _device_text(walk.of(named)) + ", provisional" * (named in walk.provisional), walk.why(named)


def _device_text(where: Whereabouts) -> str:
    return ", ".join(filter(None, (str(where) if where.devices else "", "" if where.device else where.certainty.value)))


def _overlap(look: Look, value: Value, footprint: Footprint) -> tuple[str, Explanation]:
    audit = look.survey.audit
    assert audit is not None
    sharers = [other for other, seen in audit.observed.items() if seen.footprint.storage == footprint.storage]
    closest = audit.closest.get(value)
    exact = exact_overlap(footprint, closest) if closest else Overlap.NO
    status, why = overlap_status(footprint, closest) if closest else (Overlap.NO, "it shares no storage with them")
    names = ", ".join(map(repr, sharers[:_MOST_SHARERS])) + " and others" * (len(sharers) > _MOST_SHARERS)
    lines = [
        f"It has sizes {list(footprint.sizes)} and strides {list(footprint.strides)} at offset {footprint.offset}, "
        f"in a storage of {footprint.storage_bytes:,} bytes, which {names} used in the run.",
        f"Against its node's inputs PyTorch's status is “{status}”: {why}.",
        f"Overlap with itself: {internal_overlap_text(footprint)}.",
    ]
    return f"{exact}, with its inputs", Explanation(lines, sharers)


def internal_overlap_text(footprint: Footprint) -> str:
    status = internal_overlap(footprint)
    if status is not Overlap.TOO_HARD:
        return "no" if status is Overlap.NO else "yes"
    return f"too hard; exactly, {exact_text(repeats_elements(footprint))}"


def exact_text(answer: bool | None) -> str:
    return "not known" if answer is None else "yes" if answer else "no"
