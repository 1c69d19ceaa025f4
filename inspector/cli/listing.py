"""`inspector list`."""

import json
import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from inspector.cli.flags import add_plugin_flag
from inspector.errors import InspectorError
from inspector.passes.catalogue import Pass
from inspector.passes.faults import FAULTS
from inspector.passes.parameters import describe_option, options_of
from inspector.runtime.operators import runnable_schemas
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.examples import EXAMPLES
from inspector.workspace.lessons.reading import bundled_lessons
from inspector.workspace.overlays.plugin_overlays import overlays
from inspector.workspace.plugins.loading import lent_operators

_TOPICS: dict[str, Callable[[Sequence[Path]], dict[str, str]]] = {
    "pipelines": lambda plugins: {name: pipeline.summary for name, pipeline in catalogue(plugins).pipelines.items()},
    "passes": lambda plugins: {name: _summary(pass_) for name, pass_ in catalogue(plugins).passes.items()},
    "faults": lambda plugins: {name: fault.summary for name, fault in FAULTS.items()},
    "overlays": lambda plugins: {name: overlay.summary for name, overlay in overlays(plugins).items()},
    "examples": lambda plugins: {f"example:{example.name}": example.summary for example in EXAMPLES},
    "lessons": lambda plugins: {lesson.name: lesson.summary for lesson in bundled_lessons()},
    "operators": lambda plugins: dict.fromkeys(
        [*(schema.name for schema in runnable_schemas()), *lent_operators(plugins)], ""
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(_TOPICS)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print names and summaries as JSON")
    add_plugin_flag(parser.add_argument)


def run(arguments: Namespace) -> int:
    for topic in arguments.topics:
        if topic not in _TOPICS:
            raise InspectorError(f"{topic!r} cannot be listed; choose from {', '.join(_TOPICS)}")
    listed = {topic: _TOPICS[topic](arguments.plugins) for topic in arguments.topics or _TOPICS}
    print(json.dumps(listed, indent=1) if arguments.json else "\n\n".join(map(_section, listed, listed.values())))
    return 0


def _summary(pass_: Pass) -> str:
    options = ", ".join(f"{name} ({describe_option(option)})" for name, option in options_of(pass_.run).items())
    return f"{pass_.summary} Options: {options}." if options else pass_.summary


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
