"""What the window is told of its plugins, as it never runs them itself."""

from typing import NamedTuple

from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report


class Offer(NamedTuple):
    """Names, with their summaries."""

    passes: dict[str, str]
    overlays: dict[str, str]


def describe_plugins(work: Investigation, report: Report) -> Offer:
    from inspector.workspace.overlays.plugin_overlays import overlays

    plugins, our_passes, our_overlays = work.request.plugins, catalogue().passes, overlays(())
    return Offer(
        {name: row.summary for name, row in catalogue(plugins).passes.items() if name not in our_passes},
        {name: row.summary for name, row in overlays(plugins).items() if name not in our_overlays},
    )
