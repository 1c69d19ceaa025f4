"""Write docs/reference.md and the pictures in docs/pictures again. The pictures need the `docs` extra."""

import inspect
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

from inspector.bridge.table import PYTORCH
from inspector.passes.faults import FAULTS
from inspector.passes.table import BUILT_IN
from inspector.ui.canvas.controls import KEYS
from inspector.ui.session.preferences import Preferences
from inspector.ui.shell.actions import ACTIONS
from inspector.ui.shell.window import Window
from inspector.workspace.engine.examples import EXAMPLES, program_path
from inspector.workspace.engine.request import Request
from inspector.workspace.lessons.facts import FACTS
from inspector.workspace.lessons.reading import bundled_lessons, find_lesson
from inspector.workspace.overlays.colouring import OVERLAYS

DOCS = Path(__file__).parent.parent / "docs"
PICTURES = DOCS / "pictures"
FRAME_MS = 1600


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


class Camera:
    """A window that is driven to a scene and photographed."""

    def __init__(self, folder: Path, name: str, theme: str = "light") -> None:
        self.window, self.name = Window(Preferences(folder / f"{name}.ini")), name
        self.window.choose_theme(theme)
        self.window.show()

    def settle(self) -> None:
        for _ in range(4):
            QApplication.processEvents()
            while not self.window.is_settled():
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            self.window.workbench.canvas.settle()

    def open(self, program: str, **fields) -> None:
        self.window.files.open(Request((program_path(program),), **fields))
        self.settle()

    def do(self, *actions: str) -> None:
        for action in actions:
            self.window.menus.actions[action].trigger()
            self.settle()

    def picture(self):
        from PIL import Image

        self.settle()
        return Image.fromqpixmap(self.window.grab()).convert("RGB")

    def save(self) -> None:
        self.picture().save(PICTURES / f"{self.name}.png", optimize=True)
        self.window.close()


def take_pictures(folder: Path) -> None:
    fold = Camera(folder, "window")
    fold.open("example:conv-bn")
    fold.do("next-notable", "run")
    fold.save()

    alias = Camera(folder, "alias", "dark")
    alias.open("example:views", passes=("optimize",), overlay="alias")
    alias.window.workbench.docks["passes"].close()
    alias.do("fit")
    alias.save()

    blame = Camera(folder, "blame")
    blame.open("example:views", passes=("dce",), faults=frozenset({"missing-alias-annotations"}))
    blame.do("blame")
    blame.save()

    lesson = Camera(folder, "lesson")
    lesson.window.tutor.begin(find_lesson("devices"))
    lesson.settle()
    lesson.window.tutor.answer("cuda")
    lesson.save()

    film, frames = Camera(folder, "stepping"), []
    film.open("example:conv-bn")
    for action in ("start", "next-pass", "next-notable", "next-notable", "next-notable", "run"):
        film.do(action)
        frames.append(film.picture())
    frames[0].save(PICTURES / "stepping.gif", save_all=True, append_images=frames[1:], duration=FRAME_MS, loop=0)
    film.window.close()


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), encoding="utf-8")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        take_pictures(Path(scratch))
