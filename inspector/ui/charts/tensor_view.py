"""Heat maps of arrays of one shape, with a slice chooser above and a readout of the element under the pointer below."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QSpinBox, QToolButton, QWidget

from inspector.ui.charts.chart import KEYS_HINT
from inspector.ui.charts.heat_maps import HeatMaps, Pane, element_text
from inspector.ui.widgets.basic import ElidedLabel, column, label, named, row
from inspector.ui.widgets.markup import tooltip
from inspector.ui.widgets.theme import Theme
from inspector.workspace.tensors.slicing import Index, Slice

__all__ = ["Pane", "TensorView"]

_ALL = -1


class _AxisBox(QSpinBox):
    """An index along one axis, or `:` for all of it."""

    def __init__(self, axis: int) -> None:
        super().__init__(minimum=_ALL)
        self.setSpecialValueText(":")
        self.setWrapping(True)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setAccessibleName(f"Index along axis {axis}")
        self.setStyleSheet("padding: 1px 0")

    def show_place(self, size: int, place: int | None) -> None:
        self.blockSignals(True)
        self.setMaximum(min(size, 2**31) - 1)
        self.setValue(_ALL if place is None else place)
        self.blockSignals(False)
        self.setEnabled(size > 1)
        self.setFixedWidth(14 + 8 * len(str(size)))
        self.setToolTip(f"0 to {size - 1:,}, or : for all. Up, Down and the wheel change it.")


class TensorView(QWidget):
    """`chooser` and `readout` lie above and below the maps. With `bare`, the owner places them."""

    def __init__(self, bare: bool = False) -> None:
        super().__init__()
        self.maps = named(HeatMaps(), "Heat map")
        self.maps.setToolTip(tooltip(KEYS_HINT))
        self.maps.pointed.connect(self._read_out)
        self.readout = ElidedLabel("muted")
        self.boxes: list[_AxisBox] = []
        self.numbers = QToolButton()
        self.numbers.setText("123")
        self.numbers.setToolTip("Zoom in until the cells show their numbers, or out again")
        self.numbers.clicked.connect(self._toggle_numbers)
        self._axes = row(spacing=2)
        self.chooser = QWidget()
        self.chooser.setLayout(row(label("Slice", "muted"), self._axes, named(self.numbers, "Numbers"), spacing=4))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setLayout(column(self.maps) if bare else column(row(self.chooser, self.readout), self.maps, spacing=2))
        self.setFocusProxy(self.maps)

    def show_panes(self, panes: Sequence[Pane], theme: Theme) -> None:
        """The slice, zoom and cursor stay while the shape does. A pane of another shape than the first is left out."""
        sizes = panes[0].values.shape if panes else (0,)
        self.maps.theme, old = theme, self.maps.slice
        self._show(
            [pane for pane in panes if pane.values.shape == sizes], old if old.sizes == sizes else Slice.usual(sizes)
        )

    def go_to(self, index: Index) -> None:
        """Put the cursor on an element, in whichever slice holds it."""
        self._show(self.maps.panes, self.maps.slice.through(index))
        self.maps.go_to(*self.maps.slice.cell_of(index))

    def _show(self, panes: Sequence[Pane], chosen: Slice) -> None:
        while len(self.boxes) < len(chosen.sizes):
            self.boxes.append(box := _AxisBox(len(self.boxes)))
            box.valueChanged.connect(self._choose)
            self._axes.addWidget(box)
        for axis, box in enumerate(self.boxes):
            box.setVisible(axis < len(chosen.sizes))
        for box, size, place in zip(self.boxes, chosen.sizes, chosen.fixed, strict=False):
            box.show_place(size, place)
        self.chooser.setVisible(bool(chosen.sizes) and 0 not in chosen.sizes)
        self.maps.show_slice(panes, chosen)
        self._read_out()

    def _choose(self) -> None:
        sizes = self.maps.slice.sizes
        fixed = tuple(None if box.value() == _ALL else box.value() for box in self.boxes[: len(sizes)])
        self.maps.show_slice(self.maps.panes, Slice(sizes, fixed))
        self._read_out()

    def _toggle_numbers(self) -> None:
        self.maps.zoom(1e-12 if self.maps.shows_numbers else 1e12, self.maps.interest())

    def _read_out(self) -> None:
        maps = self.maps
        rows, columns = maps.slice.shape
        if not (maps.panes and rows):
            self.readout.setText("There are no elements." if maps.panes else "")
        elif maps.cell is None and rows * columns > 1:
            self.readout.setText(f"{rows:,} × {columns:,} cells; blue is negative. Point at one to read it.")
        else:
            index = maps.slice.index_at(*(maps.cell or (0, 0)))
            parts = [
                f"{pane.title} {element_text(pane.values[index])}{pane.remark(index) if pane.remark else ''}"
                for pane in maps.panes
            ]
            self.readout.setText("   ".join([str(list(index)), *parts]))
