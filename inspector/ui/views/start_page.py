"""What the window shows before a file is open: the bundled examples, the lessons and recent files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QPushButton, QScrollArea, QWidget

from inspector.ui.widgets.basic import column, label, link, named, row
from inspector.ui.widgets.markup import tooltip
from inspector.ui.widgets.style import icon
from inspector.ui.widgets.theme import text_font
from inspector.workspace.engine.examples import EXAMPLES, Example
from inspector.workspace.engine.request import Request
from inspector.workspace.lessons.lesson import Lesson
from inspector.workspace.lessons.reading import bundled_lessons

_CARD, _COLUMNS, _LESSON_ROWS, _MOST_RECENT = QSize(270, 108), 3, 3, 5


class StartPage(QScrollArea):
    """The examples, the lessons and the recent files."""

    chosen = Signal(object)
    """With a `Request`."""
    lesson_chosen = Signal(object)
    browse = Signal()

    def __init__(self, recent: Sequence[Path]) -> None:
        super().__init__(widgetResizable=True)
        logo, name = QLabel(), label("Pass Inspector")
        logo.setPixmap(icon("logo", side=56).pixmap(QSize(56, 56), self.devicePixelRatioF()))
        name.setFont(text_font(26, bold=True))
        motto = label("Step compiler passes over a PyTorch program, one rewrite at a time.", "muted")
        open_button = QPushButton("Open a file…")
        open_button.setProperty("role", "primary")
        open_button.setMinimumSize(130, 32)
        open_button.clicked.connect(self.browse)
        kinds = label(
            "TorchScript (.pt, .py), exported programs (.pt2) and IR text. You can also drop a file or paste IR.",
            "muted",
        )

        self.cards = {example.name: self._card(example) for example in EXAMPLES}
        grid = QGridLayout()
        grid.setSpacing(12)
        for place, card in enumerate(self.cards.values()):
            grid.addWidget(card, *divmod(place, _COLUMNS))
        self.lessons = [self._lesson_link(*numbered) for numbered in enumerate(bundled_lessons(), 1)]
        syllabus = QGridLayout()
        syllabus.setVerticalSpacing(0)
        for place, lesson in enumerate(self.lessons):
            syllabus.addWidget(lesson, *reversed(divmod(place, _LESSON_ROWS)))
        self.recent = [self._recent_link(path) for path in recent[:_MOST_RECENT]]
        nothing = [] if self.recent else [label("Files that you open are listed here.", "muted")]

        page = column(
            None,
            row(logo, column(name, motto, spacing=2), None, spacing=16),
            row(open_button, kinds, None, spacing=14),
            column(label("EXAMPLES", "heading"), row(grid, None), spacing=8),
            column(label("LESSONS", "heading"), syllabus, spacing=6),
            column(label("RECENT", "heading"), column(*self.recent, *nothing), spacing=6),
            None,
            spacing=20,
        )
        content = QWidget()
        content.setLayout(row(None, page, None))
        self.setWidget(content)
        self.setFocusProxy(next(iter(self.cards.values())))

    def _card(self, example: Example) -> QPushButton:
        card, title = (
            named(QPushButton(), f"{example.title}. {example.summary}"),
            label(example.title),
        )
        card.setProperty("role", "card")
        card.setFixedSize(_CARD)
        card.setCursor(Qt.CursorShape.PointingHandCursor)
        title.setFont(text_font(14, bold=True))
        footer = label(f"{example.path.name}  ·  {example.pipeline or 'torch.compile'}", "heading")
        layout = column(title, label(example.summary, "muted", wrap=True), None, footer, spacing=4)
        layout.setContentsMargins(14, 12, 14, 10)
        card.setLayout(layout)
        card.clicked.connect(partial(self.chosen.emit, example.request))
        return card

    def _lesson_link(self, number: int, lesson: Lesson) -> QPushButton:
        return _link(f"{number}. {lesson.title}", partial(self.lesson_chosen.emit, lesson), lesson.summary)

    def _recent_link(self, path: Path) -> QPushButton:
        text = self.fontMetrics().elidedText(f"{path.name}   —   {path.parent}", Qt.TextElideMode.ElideRight, 800)
        return _link(text, partial(self.chosen.emit, Request((path,))), str(path))


def _link(text: str, act: Callable[[], object], hint: str) -> QPushButton:
    button = link(text.replace("&", "&&"), act, tooltip(hint))
    button.setCursor(Qt.CursorShape.PointingHandCursor)
    return button
