"""Going to what a name in a sentence stands for."""

from collections.abc import Iterator

from inspector.ir.graph import Site
from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.sites import all_sites, graph_inside, node_at, site_of


def show_value(session: Session, name: str, position: int | None = None) -> None:
    """Select the node that makes the value `%name`, at a position or at the one on show.

    A step's reason also names values that the step removed, which are shown as they stood in front of it.
    """
    if position is not None:
        session.seek(position)
    work = session.work
    site = next(_makers(session, name), None)
    if site is None and work.journal.position:
        with work.journal.visiting(work.journal.position - 1):
            site = next(_makers(session, name), None)
        if site:
            session.seek(work.journal.position - 1)
    if site:
        session.select(site)
    else:
        session.tell(Notice(f"There is no value %{name} at this step."))


def show_touched(session: Session, node: int, number: int) -> None:
    """Select a node that a step touched: after the step, or in front of it if the step removed the node."""
    session.seek(number - (node in session.work.journal.step(number).touched().removed))
    session.select(site_of(session.work.program, node))


def _makers(session: Session, name: str) -> Iterator[Site]:
    """Names repeat from one function to the next, so the one that holds the selection comes first."""
    program, calls = session.work.program, (session.work.selection.site or ())[:-1]
    if node_at(program, calls):
        inside = graph_inside(program, calls).walk(ends=True)
        yield from ((*calls, node.id) for node in inside if any(value.name == name for value in node.outputs))
    found = [site for site, node in all_sites(program) if any(value.name == name for value in node.outputs)]
    yield from sorted(found, key=len)
