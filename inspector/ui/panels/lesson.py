"""The stop of a lesson: its words, with the engine's figures filled in, and its question or its goals."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton, QWidget

from inspector.ui.controllers.tutor import Tutor
from inspector.ui.panels.base import PagePanel
from inspector.ui.session.session import Session
from inspector.ui.widgets import markup
from inspector.ui.widgets.basic import column, label, link, named, row
from inspector.ui.widgets.markup import Html, paragraph, span
from inspector.ui.widgets.wording import native_keys
from inspector.workspace.lessons.formulas import BRACED
from inspector.workspace.lessons.lesson import Question
from inspector.workspace.lessons.marking import in_words
from inspector.workspace.lessons.progress import Place

_SHORT_CHOICE, _GAP = 16, "\N{NO-BREAK SPACE}"
_MARKS = {True: "✓", False: "✗", None: ""}


class LessonPanel(PagePanel):
    """The text of the current stop, with its question or its goals."""

    least_width = 300

    def __init__(self, session: Session, tutor: Tutor) -> None:
        super().__init__(session, session.offer_changed, tutor.changed)
        self.tutor = tutor
        self._shown: Place | None = None
        self._hint_is_open = False
        self.ask = label(wrap=True)
        font = self.ask.font()
        font.setBold(True)
        self.ask.setFont(font)
        self.choices: list[QPushButton] = []
        self._grid = QGridLayout()
        self._grid.setSpacing(5)
        self.typed = named(QLineEdit(placeholderText="Your answer, then Enter"), "Your answer")
        self.typed.returnPressed.connect(self._answer_typed)
        self._card = QWidget()
        self._card.setLayout(column(self.ask, self._grid, self.typed, spacing=6))
        self.back, self.next = QPushButton("Back"), QPushButton("Next")
        self.back.setToolTip(native_keys("Ctrl+PgUp"))
        self.next.setToolTip(native_keys("Ctrl+PgDown"))
        self.reset = link("Reset", lambda: self.tutor.reset(), "Start this stop again, on the program as it came")
        self.back.clicked.connect(lambda: self.tutor.turn(-1))
        self.next.clicked.connect(self._go_on)
        self._foot = QWidget(autoFillBackground=True)
        self._foot.setBackgroundRole(QPalette.ColorRole.Base)
        self._foot.setLayout(column(self._card, row(self.back, self.reset, None, self.next), spacing=8))
        self._foot.setContentsMargins(10, 4, 10, 8)
        if layout := self.layout():
            layout.addWidget(self._foot)

    def wanted_height(self) -> int:
        return 460

    def refresh(self) -> None:
        place = self.tutor.place
        is_new, self._shown = place is not self._shown, place
        self._hint_is_open &= not is_new
        super().refresh()
        self._foot.setVisible(place is not None)
        if place is None:
            return
        question = place.stop.question if place.given is None and not self.tutor.is_away else None
        self.ask.setText(self._filled(question.ask).replace("`", "") if question else "")
        self._card.setVisible(question is not None)
        self.back.setEnabled(place.index > 0)
        self.next.setText("Finish" if place.index + 1 == len(place.lesson.stops) else "Skip" if question else "Next")
        self.next.setProperty("role", "" if question else "primary")
        self.next.style().polish(self.next)
        if is_new:
            self.browser.verticalScrollBar().setValue(0)
            self._offer_choices(question)

    def _offer_choices(self, question: Question | None) -> None:
        for button in self.choices:
            button.hide()
            button.deleteLater()
        texts = question.choices if question else ()
        self.choices = [QPushButton(text.replace("&", "&&")) for text in texts]
        columns = 1 if any(len(text) > _SHORT_CHOICE for text in texts) else 3 if len(texts) == 3 else 2
        for place, (text, button) in enumerate(zip(texts, self.choices, strict=True)):
            button.setMinimumWidth(1)
            button.setCursor(Qt.CursorShape.PointingHandCursor)
            button.clicked.connect(partial(self._answer, text))
            self._grid.addWidget(button, *divmod(place, columns))
        self.typed.clear()
        self.typed.setVisible(not texts)
        self.setFocusProxy(self.choices[0] if texts else self.typed if question else self.next)

    def _answer_typed(self) -> None:
        if self.typed.text().strip():
            self._answer(self.typed.text().strip())

    def _answer(self, text: str, checked: bool = False) -> None:
        self.next.setFocus()
        self.tutor.answer(text)

    def _go_on(self) -> None:
        place = self.tutor.place
        if place and place.index + 1 == len(place.lesson.stops):
            self.tutor.leave()
        else:
            self.tutor.turn(1)

    def page(self) -> Iterator[Html]:
        place, worked = self.tutor.place, self.tutor.worked
        if place is None:
            yield paragraph("Choose a lesson under Learn, and its stops show here.", look="muted")
            return
        yield paragraph(place.lesson.title, " ", *self._trail(place), look="caption")
        yield paragraph(place.stop.title, look="title")
        if self.tutor.is_away:
            yield paragraph("Another program is open. ", self.link("Go back to this stop", self.tutor.reset), ".")
            return
        yield from self._verdict(place)
        yield from self._prose(place.scene.say)
        if place.has_plugin:
            yield self._plugin_link()
        yield from self._goals(place)
        if worked and worked.unknown:
            reasons = "; ".join(dict.fromkeys(worked.unknown.values()))
            yield paragraph(f"Not all of this fits the program as it stands: {reasons}.", look="warning")

    def _trail(self, place: Place) -> Iterator[Html]:
        for index in range(len(place.lesson.stops)):
            text = f"{_GAP}{index + 1}{_MARKS[self._mark_of(place, index)]}{_GAP}"
            yield markup.tag("b", text) if index == place.index else self.link(text, partial(self.tutor.go, index))

    def _mark_of(self, place: Place, index: int) -> bool | None:
        """An exercise that is not solved yet is not wrong."""
        mark = self.tutor.done.get(index)
        return mark if place.lesson.stops[index].question else mark or None

    def _verdict(self, place: Place) -> Iterator[Html]:
        question, worked = place.stop.question, self.tutor.worked
        if not question or place.given is None:
            return
        if worked is None or (is_right := place.mark(worked)) is None:
            yield paragraph(f"You said {place.given}." + " Working it out…" * (worked is None), look="spaced muted")
            return
        truth = in_words(worked.facts[question.answer])
        said = f"✓ Right: {truth}." if is_right else f"✗ You said {place.given}, and the answer is {truth}."
        yield paragraph(markup.tag("b", span(said, "good" if is_right else "error")), look="spaced")

    def _goals(self, place: Place) -> Iterator[Html]:
        stop, worked = place.stop, self.tutor.worked
        if stop.goals:
            rows = [
                (span("✓", "good") if worked and worked.facts.get(goal.holds) else "○", self._rich(goal.say))
                for goal in stop.goals
            ]
            yield markup.table(rows, look="spaced")
        if stop.goals and worked and place.mark(worked):
            yield paragraph(markup.tag("b", span("Solved.", "good")))
        elif stop.hint and self._hint_is_open:
            yield paragraph(self._rich(stop.hint), look="muted")
        elif stop.hint and place.given is None:
            yield paragraph(self.link("Show a hint", self._open_hint))

    def _open_hint(self) -> None:
        self._hint_is_open = True
        self.invalidate()

    def _plugin_link(self) -> Html:
        if self.session.plugins:
            edit = partial(self.session.edit_plugin, self.session.plugins[-1], 1)
            return paragraph(self.link(f"Edit {self.session.plugins[-1].name}", edit))
        return paragraph(self.link("Save a copy of the plugin, and run its code…", self.tutor.copy_starter))

    def _prose(self, text: str) -> Iterator[Html]:
        for part in filter(None, re.split(r"\n\s*\n", text)):
            yield paragraph(self._rich(part), look="spaced")

    def _rich(self, text: str) -> Html:
        """Text between backticks is code."""
        parts = self._filled(text).split("`")
        return markup.join(markup.code(part) if index % 2 else part for index, part in enumerate(parts))

    def _filled(self, text: str) -> str:
        worked = self.tutor.worked

        def figure(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0][0]
            return "…" if worked is None else in_words(worked.facts.get(match[1], "?"))

        return " ".join(BRACED.sub(figure, native_keys(text)).split())
