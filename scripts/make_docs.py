"""Write docs/reference.md and the pictures in docs/pictures again. The pictures need the `docs` extra."""

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path

from inspector.bridge.table import PYTORCH
from inspector.passes.faults import FAULTS
from inspector.passes.table import BUILT_IN
from inspector.ui.canvas.controls import KEYS
from inspector.ui.shell.actions import ACTIONS
from inspector.workspace.engine.examples import EXAMPLES
from inspector.workspace.lessons.facts import FACTS
from inspector.workspace.lessons.reading import bundled_lessons
from inspector.workspace.overlays.colouring import OVERLAYS

DOCS = Path(__file__).parent.parent / "docs"


def section(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
    return "\n".join([f"## {title}", "", *lines, ""])


def summaries(title: str, table: dict) -> str:
    return section(title, ("Name", "Summary"), ((f"`{name}`", row.summary) for name, row in table.items()))


def keys(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def reference() -> str:
    known = BUILT_IN | PYTORCH
    commands = [(row.menu.replace("/", " › "), row.text, keys(row.keys)) for row in ACTIONS if row.keys]
    facts = [
        (f"`{name}({', '.join(list(inspect.signature(fact).parameters)[1:])})`", fact.__doc__)
        for name, fact in FACTS.items()
    ]
    parts = (
        "# Reference\n\n`scripts/make_docs.py` writes this page from the product's own tables.\n",
        summaries("Pipelines", known.pipelines),
        summaries("Passes", known.passes),
        summaries("Known compiler bugs", FAULTS),
        summaries("Overlays", OVERLAYS),
        summaries("Examples", {f"example:{example.name}": example for example in EXAMPLES}),
        summaries("Lessons", {lesson.name: lesson for lesson in bundled_lessons()}),
        section("Keys", ("Menu", "Command", "Keys"), commands + [("On the graph", k.text, keys(k.keys)) for k in KEYS]),
        section("Facts for lessons", ("Fact", "Is"), facts),
    )
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), encoding="utf-8")
    from make_pictures import take_pictures

    take_pictures()
