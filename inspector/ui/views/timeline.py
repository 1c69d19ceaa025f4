"""The timeline: a band for each pass, a handle at the step on show, and marks where the selection was touched.

A second handle diffs two steps, and the verdicts of a check are plotted above.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate, groupby
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip

from inspector.errors import counted
from inspector.ir.journal import PassRun, Status
from inspector.ui.charts import error_plot
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.markup import sentence, tooltip
from inspector.ui.widgets.theme import Theme, mix, text_font
from inspector.workspace.engine.refusals import StandingRefusal
from inspector.workspace.engine.selection import Event

if TYPE_CHECKING:
    from inspector.debug.check import Point

_SIDE, _TOP, _BAND, _PHASES = 14, 14, 18, 16
_NOTABLE_WEIGHT, _REACH = 15, 7
_SIGNS = {"made": ("+", "added"), "changed": ("Δ", "changed"), "removed": ("−", "removed"), "visited": ("▸", "text")}


def paint_declined(painter: QPainter, centre: QPointF, theme: Theme) -> None:
    """A struck-out ring, the sign of a declined candidate."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme.warning), 1.3))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawEllipse(centre, 3.8, 3.8)
    painter.drawLine(centre + QPointF(-2.6, 2.6), centre + QPointF(2.6, -2.6))
    painter.restore()


class Timeline(Panel):
    """A slider over all the steps, with a band for each pass."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.timeline_changed, session.moved, session.selected, session.anchored)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Timeline")
        self.events: list[Event] = []
        self._bands: list[PassRun] = []
        self.phases: list[PassRun] = []
        self.declined: list[StandingRefusal] = []
        self._edges = [0.0]
        self._notable: list[int] = []
        self._scanned = 0
        self.points: dict[int, Point] = {}
        self._drags_anchor = False
        self._marks: tuple[set[tuple[int, bool]], list[int]] = set(), []
        self._marks_state: object = None
        session.opened.connect(self._forget)
        for signal in (session.results.points_changed, session.concealed):
            signal.connect(self._follow_points)

    def sizeHint(self) -> QSize:
        return QSize(400, self._plot_height + _TOP + _BAND + 9 + _PHASES * bool(self.phases))

    @property
    def _plot_height(self) -> int:
        return error_plot.HEIGHT if self.points else 0

    def _follow_points(self) -> None:
        self.points = {} if self.session.is_concealed else self.session.results.points
        self.updateGeometry()
        self.update()

    def _forget(self) -> None:
        self.events, self.declined, self._bands, self._notable, self._scanned = [], [], [], [], 0
        self._marks_state = None

    def refresh(self) -> None:
        work = self.session.work
        runs = [] if self.session.is_concealed else work.journal.passes
        self._bands = [PassRun(run.name, run.start, run.end, phase=run.phase) for run in runs if run.end > run.start]
        phases = [(name, list(group)) for name, group in groupby(self._bands, lambda run: run.phase)]
        had_phases, self.phases = (
            bool(self.phases),
            [PassRun(name, its[0].start, its[-1].end) for name, its in phases if name],
        )
        if had_phases != bool(self.phases):
            self.updateGeometry()
        self.declined = self.session.refusals.standing
        self._notable += filter(work.is_notable, range(self._scanned + 1, len(work.journal.steps) + 1))
        self._scanned = len(work.journal.steps)
        self._edges = [0.0, *accumulate(map(self._breadth, self._bands))]
        self.events = work.selection.history()
        self.update()

    def _breadth(self, run: PassRun) -> float:
        """By the root, and with folds counted many times, or they would vanish beside thousands of inlinings."""
        notable = bisect_right(self._notable, run.end) - bisect_right(self._notable, run.start)
        return math.sqrt(run.end - run.start + _NOTABLE_WEIGHT * notable)

    def x_of(self, position: float) -> float:
        index = min(bisect_left(self._bands, position, key=lambda run: run.end), len(self._bands) - 1)
        run, (left, right) = self._bands[index], self._edges[index : index + 2]
        along = left + (right - left) * min((position - run.start) / (run.end - run.start), 1)
        return _SIDE + along / self._edges[-1] * (self.width() - 2 * _SIDE)

    def position_at(self, x: float) -> int:
        along = min(max((x - _SIDE) / (self.width() - 2 * _SIDE), 0), 1) * self._edges[-1]
        index = min(bisect_right(self._edges, along), len(self._bands)) - 1
        run, (left, right) = self._bands[index], self._edges[index : index + 2]
        return run.start + round((along - left) / (right - left) * (run.end - run.start))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self.session.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.window))
            painter.fillRect(0, 0, self.width(), 1, QColor(theme.border))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(text_font(11))
            if self._bands:
                if self.points:
                    area = QRectF(_SIDE, 4, self.width() - 2 * _SIDE, self._plot_height)
                    error_plot.paint_errors(painter, area, self.points.values(), self.x_of, theme)
                    painter.setFont(text_font(11))
                    painter.translate(0, self._plot_height)
                handle = self.x_of(self.session.work.journal.position)
                for run in self._bands:
                    self._paint_band(painter, run, handle)
                self._paint_phases(painter)
                self._paint_marks(painter)
                painter.setPen(QPen(QColor(theme.accent), 2))
                if (anchor := self.session.work.anchor) is not None:
                    self._paint_handle(painter, self.x_of(anchor), theme.window)
                self._paint_handle(painter, handle, theme.accent)
            else:
                painter.setPen(QColor(theme.muted))
                hint = "Each pass that rewrites something gets a band here."
                text = "The steps are hidden until you have answered." if self.session.is_concealed else hint
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)

    def _paint_handle(self, painter: QPainter, x: float, fill: str) -> None:
        painter.setBrush(QColor(fill))
        painter.drawLine(QPointF(x, _TOP - 1), QPointF(x, _TOP + _BAND))
        painter.drawEllipse(QPointF(x, _TOP + _BAND + 3), 3.5, 3.5)

    def _paint_band(self, painter: QPainter, run: PassRun, handle: float) -> None:
        """It is filled from the start, or from the second handle, to the step on show."""
        theme, left = self.session.theme, self.x_of(run.start)
        band = QRectF(left, _TOP, max(self.x_of(run.end) - left - 1, 1), _BAND)
        painter.fillRect(band, mix(theme.window, theme.border, 0.75))
        low, high = sorted((self.x_of(self.session.work.anchor or 0), handle))
        painter.fillRect(band & QRectF(low, _TOP, high - low, _BAND), mix(theme.window, theme.accent, 0.3))
        if band.width() > 34:
            painter.setPen(QColor(theme.text))
            name = painter.fontMetrics().elidedText(run.name, Qt.TextElideMode.ElideRight, int(band.width()) - 6)
            painter.drawText(band, Qt.AlignmentFlag.AlignCenter, name)

    def _paint_phases(self, painter: QPainter) -> None:
        """A bracket under the bands of each phase, with its name."""
        theme, top = self.session.theme, _TOP + _BAND + 9
        for phase in self.phases:
            left, right = self.x_of(phase.start) + 1, self.x_of(phase.end) - 2
            painter.setPen(QColor(theme.faint))
            painter.drawPolyline(
                [QPointF(*at) for at in ((left, top - 3), (left, top), (right, top), (right, top - 3))]
            )
            painter.setPen(QColor(theme.muted))
            name = painter.fontMetrics().elidedText(phase.name, Qt.TextElideMode.ElideRight, int(right - left))
            painter.drawText(QRectF(left, top, right - left, _PHASES - 1), Qt.AlignmentFlag.AlignCenter, name)

    def _paint_marks(self, painter: QPainter) -> None:
        theme, (ticks, declined) = self.session.theme, self._standing_marks()
        for x, failed in ticks:
            painter.fillRect(
                QRectF(x - 1, _TOP + _BAND + 1, 2, 7 if failed else 3), QColor(theme.error if failed else theme.muted)
            )
        signs = {(round(self.x_of(step)), what) for step, what in self.events}
        last = -math.inf
        for x in declined:
            if x - last > 9 and all(abs(x - other) > 8 for other, _ in signs):
                paint_declined(painter, QPointF(last := x, _TOP / 2 + 0.5), theme)
        painter.setFont(text_font(12, bold=True))
        for x, what in signs:
            sign, color = _SIGNS[what]
            painter.setPen(QColor(getattr(theme, color)))
            painter.drawText(QRectF(x - 8, 1, 16, _TOP - 1), Qt.AlignmentFlag.AlignCenter, sign)

    def _standing_marks(self) -> tuple[set[tuple[int, bool]], list[int]]:
        """Where the notable steps and the declined candidates are. A step moves none of them."""
        journal, state = self.session.work.journal, (self.width(), self._edges, self._notable, self.declined)
        if state != self._marks_state:
            ticks = {(round(self.x_of(n - 0.5)), journal.step(n).status is Status.FAILED) for n in self._notable}
            self._marks = ticks, sorted({round(self.x_of(each.refusal.position)) for each in self.declined})
            self._marks_state = self.width(), self._edges, self._notable.copy(), self.declined
        return self._marks

    def _event_near(self, point: QPointF) -> Event | None:
        nearest = min(self.events, key=lambda event: abs(self.x_of(event.step) - point.x()), default=None)
        is_level = 0 <= point.y() - self._plot_height < _TOP
        return nearest if nearest and is_level and self._is_near(nearest.step, point) else None

    def _declined_near(self, point: QPointF) -> list[StandingRefusal]:
        if not 0 <= point.y() - self._plot_height < _TOP or self._event_near(point):
            return []
        return [each for each in self.declined if self._is_near(each.refusal.position, point)]

    def _is_near(self, position: int, point: QPointF) -> bool:
        return abs(self.x_of(position) - point.x()) < _REACH

    def _target(self, point: QPointF) -> int:
        if self.points and point.y() < self._plot_height:
            return min(self.points, key=lambda position: abs(self.x_of(position) - point.x()))
        event = self._event_near(point)
        return event.step if event else self.position_at(point.x())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._bands and (declined := [each.refusal for each in self._declined_near(event.position())]):
            # Several may share a sign, and each click shows the next.
            shown = self.session.work.refusal
            self.session.show_refusal(declined[(declined.index(shown) + 1) % len(declined) if shown in declined else 0])
        elif self._bands:
            anchor, point = self.session.work.anchor, event.position()
            is_asked = (
                event.modifiers() & Qt.KeyboardModifier.ShiftModifier or event.button() == Qt.MouseButton.RightButton
            )
            self._drags_anchor = bool(is_asked) or (anchor is not None and self._is_near(anchor, point))
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._bands and not self._declined_near(event.position()):
            (self.session.set_anchor if self._drags_anchor else self.session.seek)(self._target(event.position()))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self._bands:
            QToolTip.showText(event.globalPos(), tooltip(self._describe(QPointF(event.pos()))), self)
            return True
        return super().event(event)

    def _describe(self, point: QPointF) -> str:
        journal, position, event = self.session.work.journal, self._target(point), self._event_near(point)
        if declined := self._declined_near(point):
            stage, refusal = declined[0]
            others = f"\nClick again for {counted(len(declined) - 1, 'other')}." if declined[1:] else ""
            return f"{journal.passes[stage].name} declined {refusal.title}\n{sentence(refusal.reason)}{others}"
        if not position:
            return "As loaded"
        run = journal.passes[journal.stage_of(position)]
        text = f"Step {position:,}, {' › '.join(filter(None, (run.phase, run.name)))}\n{journal.step(position).title}"
        if position in self.points:
            text += f"\n{error_plot.describe(self.points[position])}"
        return (
            f"{text}\nThe selected node is {event.what} here." if event else f"{text}\nShift-click to diff from here."
        )
