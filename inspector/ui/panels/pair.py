"""One value as eager, optimized and their difference, element by element."""

from typing import Any

import numpy as np
from PySide6.QtCore import QSize

from inspector.debug.numerics import measures
from inspector.ir.tensor import Array, Tensor
from inspector.ui.charts.tensor_view import Pane, TensorView
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import ElidedLabel, column
from inspector.ui.widgets.markup import number, sentence
from inspector.workspace.overlays.divergence import ShownPair, decibels


class PairPanel(Panel):
    """One value from both runs and their difference, as heat maps."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.pair.changed)
        self.caption, self.view = ElidedLabel(), TensorView()
        self.setLayout(layout := column(self.caption, self.view, spacing=2))
        layout.setStretch(1, 1)
        layout.setContentsMargins(10, 4, 10, 4)
        self.setFocusProxy(self.view)
        self._shown: object = None

    def sizeHint(self) -> QSize:
        return QSize(280, 250)

    def refresh(self) -> None:
        session, query = self.session, self.session.results.pair
        if pair := query.answer:
            if self._shown != (id(pair), session.theme):
                self._shown = id(pair), session.theme
                self._show(pair)
            return
        self._shown = None
        self.view.show_panes([], session.theme)
        if query.failure:
            self.caption.setText(sentence(query.failure.message))
        elif query.is_pending:
            self.caption.setText("Running both programs…")
        else:
            self.caption.setText("Open a row of Values, or a result in Compare, to see it eager and optimized.")

    def _show(self, pair: ShownPair) -> None:
        theme, sides = self.session.theme, (pair.eager, pair.optimized)
        if not all(map(measures.is_numeric, sides)) or measures.shape(pair.eager) != measures.shape(pair.optimized):
            self.view.show_panes([], theme)
            self.caption.setText("{}: eager gives {}, and optimized {}".format(pair.title, *map(_summary, sides)))
            return
        eager, optimized = (side.to_numpy() if isinstance(side, Tensor) else np.asarray(side) for side in sides)
        distance, error = measures.distance(*sides), measures.measure(*sides)
        with np.errstate(all="ignore"):
            difference = np.where(distance == 0, 0, measures.numbers(pair.optimized) - measures.numbers(pair.eager))
        magnitude = max(map(_magnitude, (eager, optimized)))
        panes = [Pane("eager", eager, magnitude), Pane("optimized", optimized, magnitude)]
        self.view.show_panes([*panes, Pane("difference", difference, _magnitude(difference), theme.error)], theme)
        if error.max_error:
            self.view.go_to(tuple(map(int, np.unravel_index(distance.argmax(), distance.shape))))
        figures = f"error at most {number(error.max_error)}, {decibels(error.snr)}" if error.max_error else "equal"
        self.caption.setText(f"{pair.title}: {figures}")


def _magnitude(values: Array) -> float:
    return measures.largest_finite(measures.magnitudes(values))


def _summary(value: Any) -> str:
    return measures.describe(value) if isinstance(value, Tensor) else repr(value)[:80]
