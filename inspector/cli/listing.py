"""`inspector list`."""

import json
import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from inspector.errors import InspectorError
from inspector.passes.table import FAULTS, PASSES, PIPELINES
from inspector.runtime.operators import runnable_schemas
from inspector.workspace.colouring import OVERLAYS
from inspector.workspace.examples import EXAMPLES

_TOPICS: dict[str, Callable[[], dict[str, str]]] = {
    "pipelines": lambda: {name: pipeline.summary for name, pipeline in PIPELINES.items()},
    "passes": lambda: {name: pass_.summary for name, pass_ in PASSES.items()},
    "faults": lambda: {name: fault.summary for name, fault in FAULTS.items()},
    "overlays": lambda: {name: overlay.summary for name, overlay in OVERLAYS.items()},
    "examples": lambda: {f"example:{example.name}": example.summary for example in EXAMPLES},
    "operators": lambda: dict.fromkeys((schema.name for schema in runnable_schemas()), ""),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(_TOPICS)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print names and summaries as JSON")


def run(arguments: Namespace) -> int:
    for topic in arguments.topics:
        if topic not in _TOPICS:
            raise InspectorError(f"{topic!r} cannot be listed; choose from {', '.join(_TOPICS)}")
    listed = {topic: _TOPICS[topic]() for topic in arguments.topics or _TOPICS}
    print(json.dumps(listed, indent=1) if arguments.json else "\n\n".join(map(_section, listed, listed.values())))
    return 0


def _section(topic: str, entries: dict[str, str]) -> str:
    width, column = shutil.get_terminal_size((120, 24)).columns, max(map(len, entries)) + 4
    if any(entries.values()):
        rows = [
            textwrap.fill(summary, width, initial_indent=f"  {name}".ljust(column), subsequent_indent=" " * column)
            for name, summary in entries.items()
        ]
    else:
        rows = textwrap.wrap(" ".join(entries), width, initial_indent="  ", subsequent_indent="  ")
    return "\n".join([f"{topic.capitalize()} ({len(entries)})", *rows])
