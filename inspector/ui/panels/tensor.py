"""One weight or value in full: statistics, a histogram and a heat map. It also shows the run as it is stepped."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QComboBox, QPushButton, QSpinBox

from inspector.ui.charts.histogram import HistogramView
from inspector.ui.charts.tensor_view import TensorView
from inspector.ui.controllers.probe import Probe
from inspector.ui.panels.base import PlotPanel
from inspector.ui.panels.tensor_facts import facts, panes
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import column, named, row
from inspector.ui.widgets.markup import Html, box, join, paragraph, sentence, span, tag
from inspector.workspace.tensors.inspecting import Inspection
from inspector.workspace.tensors.portrait import Portrait
from inspector.workspace.tensors.subjects import OfRun

_FACTS_WIDTH, _MOST_ENTRIES = 235, 12


class TensorPanel(PlotPanel):
    """The statistics, histogram and heat map of one tensor."""

    def __init__(self, session: Session, probe: Probe) -> None:
        super().__init__(session)
        self.probe = probe
        self.probe.changed.connect(self.invalidate)
        self._shown: Inspection | None = None
        self._drawn: tuple[Portrait | None, object] = None, None
        self.entries = named(QComboBox(maxVisibleItems=20, minimumContentsLength=10), "Value")
        self.entries.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.entries.setMaximumWidth(330)
        self.entries.activated.connect(lambda: self.probe.choose_entry(self.entries.currentData()))
        self.trip = named(QSpinBox(minimum=1), "Trip")
        self.trip.setKeyboardTracking(False)
        self.trip.setToolTip("The node runs several times. Up, Down and the wheel choose which.")
        self.trip.valueChanged.connect(lambda number: self.probe.choose_visit(number - 1))
        self.histogram, self.view = named(HistogramView(), "Histogram"), TensorView(bare=True)
        self.histogram.pointed.connect(self.view.readout.setText)
        self.buttons = {
            "previous": _button("‹ Back", "Back one node (,)", partial(self.probe.step, "previous")),
            "next": _button("Next ›", "Run one more node (.)", partial(self.probe.step, "next")),
            "toggle": _button("", "Step through the run node by node, or stop (F7)", self.probe.toggle),
        }
        self._arrange()

    def _arrange(self) -> None:
        head, foot = (
            row(self.entries, self.trip, None, self.view.chooser),
            row(self.view.readout, *self.buttons.values()),
        )
        head.setStretch(0, 3)
        head.setContentsMargins(8, 3, 6, 3)
        foot.setContentsMargins(10, 0, 6, 0)
        self._body = row(self.browser, self.histogram, self.view, spacing=6)
        for place, share in enumerate((1, 2, 3)):
            self._body.setStretch(place, share)
        foot.setSpacing(14)
        layout = column(head, self._body, foot)
        layout.setStretch(1, 1)
        self.arrange(layout)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_wide = self.width() > self.height()
        self._body.setDirection(QBoxLayout.Direction.LeftToRight if is_wide else QBoxLayout.Direction.TopToBottom)
        self.invalidate()

    def refresh(self) -> None:
        probe = self.probe
        probe.ask()
        # The last answer stays up until the next arrives, so that stepping does not flicker.
        shown = self._shown = probe.values.latest if probe.question and not probe.values.was_stopped else None
        portrait = shown.portrait if shown else None
        self._show_controls(shown)
        if portrait is not self._drawn[0] or self.session.theme is not self._drawn[1]:
            self._drawn = portrait, self.session.theme
            self.histogram.show_histogram(portrait.histogram if portrait else None, self.session.theme)
            self.view.show_panes(panes(portrait) if portrait else [], self.session.theme)
        has_elements = portrait is not None and 0 not in portrait.sizes
        self.view.setVisible(has_elements)
        self.histogram.setVisible(bool(portrait and portrait.histogram))
        is_beside = has_elements and self.width() > self.height()
        self.browser.setMinimumWidth(_FACTS_WIDTH if is_beside else 0)
        super().refresh()

    def _show_controls(self, shown: Inspection | None) -> None:
        if not self.entries.view().isVisible():
            self.entries.clear()
            for name, summary in shown.entries if shown else ():
                self.entries.addItem(f"{name}   {summary[:60]}", name)
            self.entries.setCurrentIndex(shown.chosen if shown else -1)
        self.entries.setVisible(self.entries.count() > 0)
        place = shown.place if shown else None
        self.trip.setVisible(bool(place and place.visits > 1))
        if place and self.probe.values.answer:
            self.trip.blockSignals(True)
            self.trip.setPrefix("Trip " if place.trips else "Call ")
            self.trip.setSuffix(f" of {place.visits:,}")
            self.trip.setMaximum(place.visits)
            self.trip.setValue(place.visit + 1)
            self.trip.blockSignals(False)
        is_stepping = self.probe.run is not None
        self.buttons["toggle"].setText("Stop" if is_stepping else "Step through the run")
        for name in ("previous", "next"):
            self.buttons[name].setVisible(is_stepping)

    def page(self) -> Iterator[Html]:
        probe, shown = self.probe, self._shown
        if probe.question is None:
            hint = "Select a node to see its results, arguments and weights, or press F7 to step through the run."
            yield paragraph(hint, look="muted")
        elif shown:
            yield from self._inspection(shown)
        elif probe.values.is_pending:
            yield paragraph("Running the program…", look="muted")
        elif probe.values.failure:
            yield paragraph(sentence(probe.values.failure.message), look="error")
        else:
            yield paragraph("The run was cancelled. ", self.link("Run it again", partial(probe.ask, again=True)))

    def _inspection(self, shown: Inspection) -> Iterator[Html]:
        yield paragraph(tag("b", shown.title), span(f"  {_whereabouts(shown)}", "caption"))
        if shown.failure:
            yield paragraph(span("The run ends here: ", "error"), shown.failure, look="small")
        names = [name for name, _ in shown.entries]
        if written := [name for name in names if name.startswith("written ")]:
            links = (self.link(name.partition(" ")[2], partial(self.probe.choose_entry, name)) for name in written)
            yield paragraph("The write also changes ", join(links, ", "), look="small")
        if shown.portrait:
            yield facts(shown.portrait, lambda text, index: self.link(text, partial(self.view.go_to, index)))
        elif shown.entries:
            yield box("\n".join(f"{name} = {text}" for name, text in shown.entries[shown.chosen :][:_MOST_ENTRIES]))
        elif not shown.note:
            yield paragraph("It has no values.", look="muted")
        if shown.note:
            yield paragraph(span(sentence(shown.note), "warning"), look="small")


def _whereabouts(shown: Inspection) -> str:
    if (place := shown.place) is None:
        return "stored values only" if shown.note else ""
    parts = []
    if isinstance(shown.question.subject, OfRun):
        is_last = place.stop == place.stops and not shown.failure
        parts.append("the end of the run" if is_last else f"node {place.stop:,} of {place.stops:,}")
    if len(place.trips) > 1:
        parts.append(f"trips {', '.join(str(trip + 1) for trip in place.trips)}")
    return " · ".join(parts)


def _button(text: str, hint: str, act: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(hint)
    button.setProperty("role", "link")
    button.clicked.connect(lambda: act())
    return button
