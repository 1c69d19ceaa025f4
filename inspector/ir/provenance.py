"""Following a node through the steps of a journal."""

from inspector.ir.graph import Site
from inspector.ir.journal import Journal, Step


def follow_node(journal: Journal, site: Site, start: int, end: int) -> Site:
    """The node that stands at position `end`, earlier or later, for the one at `site` at position `start`.

    Going forward, a node that was replaced leads to the node that now makes its result. Going back, a copy leads
    to its original and a new node to the one that its rule looked at. Both positions must have been visited.
    """
    for step in journal.steps[start:end]:
        site = _through_inlining(step, site)
        if heir := _heir(journal, step, site[-1]):
            site = (*site[:-1], heir)
    for step in reversed(journal.steps[end:start]):
        original = next((old for old, new in step.copied if new == site[0]), None)
        if original is not None:
            site = (step.subject, original, *site[1:]) if _inlines(step) and step.subject else (original, *site[1:])
        elif step.subject is not None and site[-1] in step.touched().added:
            site = (*site[:-1], step.subject)
    return site


def _inlines(step: Step) -> bool:
    return step.rule == "inline_call"


def _through_inlining(step: Step, site: Site) -> Site:
    if len(site) < 2 or site[0] != step.subject or not step.copied:
        return site
    copy = dict(step.copied).get(site[1])
    return site if copy is None else (copy, *site[2:])


def _heir(journal: Journal, step: Step, node: int) -> int | None:
    values = journal.program.values
    for old, new in step.replaced:
        if old in values and new in values and values[old].node.id == node and node in step.touched().removed:
            return values[new].node.id
    return None
