"""The dialog for how runs are made and judged: the number of calls, the quantized engine and the tolerance."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QPushButton, QSpinBox, QWidget

from inspector.errors import counted
from inspector.runtime.context import Engine
from inspector.ui.controllers import blame
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import label, row
from inspector.ui.widgets.popups import transient
from inspector.workspace.engine.request import Request

_MOST_CALLS = 10_000


def summary(request: Request) -> str:
    bound = "rounding as measured" if request.tolerance is None else f"tolerance {request.tolerance:g}"
    floor = "" if request.min_snr is None else f", at least {request.min_snr:g} dB"
    return f"{counted(request.settings.calls, 'call')}, {request.settings.engine}, {bound}{floor}"


class RunSettingsDialog(QDialog):
    """A popup that sets the tolerance, the number of calls and the quantized engine."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent.window(), Qt.WindowType.Popup)
        transient(self)
        self.setProperty("role", "popup")
        self.setAccessibleName("Run settings")
        self._session, request = session, session.work.request
        self.tolerance = QLineEdit("" if request.tolerance is None else repr(request.tolerance))
        self.tolerance.setPlaceholderText("as measured")
        self.min_snr = QLineEdit("" if request.min_snr is None else repr(request.min_snr))
        self.min_snr.setPlaceholderText("none")
        self.calls = QSpinBox(minimum=1, maximum=max(_MOST_CALLS, request.settings.calls))
        self.calls.setValue(request.settings.calls)
        self.engine = QComboBox()
        self.engine.addItems(get_args(Engine))
        self.engine.setCurrentText(request.settings.engine)
        self.problem, apply = label(role="problem"), QPushButton("Apply", default=True)
        apply.clicked.connect(self._apply)
        form = QFormLayout(self)
        for name, field, hint in (
            ("&Tolerance", self.tolerance, "A share of each result's largest magnitude, such as 1e-4."),
            ("&Calls", self.calls, "Module state carries over from one to the next."),
            ("&Engine", self.engine, "Whose quantized arithmetic to reproduce."),
            ("&Least SNR", self.min_snr, "In dB. A lossy result below it is different."),
        ):
            form.addRow(name, field)
            form.addRow("", label(hint, "muted"))
        form.addRow(row(self.problem, None, apply))
        self.adjustSize()
        self.move(parent.window().geometry().center() - self.rect().center())
        self.tolerance.setFocus()

    def _apply(self) -> None:
        text, tolerance = self.tolerance.text().strip(), math.nan
        with suppress(ValueError):
            tolerance = float(text)
        if text and not 0 <= tolerance < math.inf:
            self.problem.setText("The tolerance must be a number from 0 up.")
            return
        floor, min_snr = self.min_snr.text().strip(), math.nan
        with suppress(ValueError):
            min_snr = float(floor)
        if floor and not math.isfinite(min_snr):
            self.problem.setText("The least SNR must be a number of decibels.")
            return
        session, work = self._session, self._session.work
        engine = get_args(Engine)[self.engine.currentIndex()]
        settings = replace(work.request.settings, calls=self.calls.value(), engine=engine)
        was_compared, was_checked = session.results.comparison.has_outcome, blame.checked(session)
        self.close()
        # The passes run again, since they too run kernels: to fold constants, and to calibrate.
        session.rerun(
            work.journal.position,
            settings=settings,
            tolerance=tolerance if text else None,
            min_snr=min_snr if floor else None,
        )
        if was_compared:
            session.compare(work.request.step or None)
        if was_checked:
            blame.find_bad_step(session, hunt=was_checked.options.hunt)
