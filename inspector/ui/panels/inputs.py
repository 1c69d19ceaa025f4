"""The arguments that runs and shapes use: from a file, or generated, each on a device."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSpinBox,
    QWidget,
)

from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, parse_devices, parse_dtypes, parse_shapes
from inspector.ir import types
from inspector.ir.tensor import format_sizes
from inspector.ir.types import TensorType, Type
from inspector.ui.panels.scalar_fields import ScalarField, scalar_type
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import column, label, named, row
from inspector.ui.widgets.markup import sentence

_DTYPES = ("float32", "float64", "float16", "bfloat16", "int64", "int32", "uint8", "bool")
_DEVICES = ("cpu", "cuda", "cuda:0", "cuda:1", "vulkan", "mkldnn", "meta")


class Fields(NamedTuple):
    shape: QLineEdit
    dtype: QComboBox
    device: QComboBox


class InputsPanel(Panel):
    """A field for each of the program's arguments. A change applies at once, and an empty field keeps what is given."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.inputs_changed, session.results.inputs.changed)
        self.summary, self.problem = label(wrap=True), label(role="problem", wrap=True)
        self.seed = named(QSpinBox(maximum=2**31 - 1), "Seed")
        self.seed.setKeyboardTracking(False)
        self.seed.setFixedWidth(72)
        self.seed.valueChanged.connect(lambda seed: self._adopt(replace(self._spec, seed=seed)))
        self.fields: dict[int, Fields] = {}
        """By the argument's position. Only tensors have them."""
        self.scalars: dict[int, ScalarField] = {}
        self.buttons = {
            "file": _button("From a file…", self._ask_for_file),
            "random": _button("Generate", self._generate),
            "reset": _button("Reset", lambda: self._adopt(InputSpec())),
        }
        self._table = QWidget()
        controls = row(self.summary, *self.buttons.values(), label("Seed", "muted"), self.seed)
        controls.setStretch(0, 1)
        self._page = column(controls, self.problem, self._table, None, spacing=6)
        self._page.setContentsMargins(10, 2, 10, 6)
        content = QWidget()
        content.setLayout(self._page)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(content)
        self.setLayout(column(scroller))
        self._built_for: object = None

    @property
    def _spec(self) -> InputSpec:
        return self.session.work.request.inputs

    def refresh(self) -> None:
        work = self.session.work
        if self._built_for is not work:
            self._built_for = work
            self._build_table()
        chosen = self.session.results.inputs
        described, in_use = chosen.answer or ("…", {})
        self.summary.setText("No inputs are in use." if chosen.failure else f"In use: {described}")
        self._complain(chosen.failure.message if chosen.failure else "")
        spec, known = self._spec, work.known_types()
        for index, (shape, dtype, device) in self.fields.items():
            type_, sizes = known[index], _entry(spec.shapes, index)
            given = type_ if isinstance(type_, TensorType) else types.TENSOR
            shape.setPlaceholderText("such as 1x3x224x224" if given.sizes is None else format_sizes(given.sizes))
            if not shape.isModified():
                shape.setText("" if sizes is None else format_sizes(sizes))
            _choose(dtype, _entry(spec.dtypes, index), given.dtype)
            _choose(device, _entry(spec.devices, index), given.device)
        for index, field in self.scalars.items():
            field.show_value(_entry(spec.scalars, index), in_use.get(index))
        self.seed.blockSignals(True)
        self.seed.setValue(min(abs(spec.seed), self.seed.maximum()))
        self.seed.blockSignals(False)
        QTimer.singleShot(0, self, self.needs_changed.emit)  # New fields have a size only once they are shown.

    def wanted_height(self) -> int:
        """Enough for every argument."""
        return self._page.totalHeightForWidth(self.width()) + 2

    def _build_table(self) -> None:
        """The tensors are on the left, and the other arguments beside them."""
        table, tensors, others = QWidget(self), QGridLayout(), QGridLayout()
        self.fields, self.scalars = {}, {}
        for index, argument in enumerate(self.session.work.program.arguments):
            name = (argument.base_name or argument.name)[:24]
            if _holds_tensors(argument.type):
                self.fields[index] = self._make_fields(name)
                _add_row(tensors, ("TENSOR", "SHAPE", "DTYPE", "DEVICE"), label(name), *self.fields[index])
                continue
            field: QWidget = label("only from a file", "muted")
            if type_ := scalar_type(argument.type):
                field = self.scalars[index] = ScalarField(name, type_)
                self.scalars[index].edited.connect(self._apply)
            _add_row(others, ("ARGUMENT", "VALUE"), label(f"{name}: {str(argument.type)[:24]}"), field)
        tensors.setColumnStretch(1, 1)
        table.setLayout(layout := row(column(tensors, None), column(others, None), spacing=20))
        layout.setStretch(0, bool(self.fields))
        layout.addStretch(not self.fields)
        self._page.replaceWidget(self._table, table)
        self._table.hide()
        self._table.deleteLater()
        self._table = table
        table.show()

    def _make_fields(self, name: str) -> Fields:
        fields = Fields(QLineEdit(), QComboBox(), QComboBox())
        for what, field in zip(Fields._fields, fields, strict=True):
            field.setAccessibleName(f"{what} of {name}")
        fields.shape.setMinimumWidth(90)
        fields.shape.editingFinished.connect(self._apply)
        for box, choices in ((fields.dtype, _DTYPES), (fields.device, _DEVICES)):
            box.addItems(["", *choices])
            box.setMinimumWidth(118)
            box.setProperty("takes_arrows", True)
            box.activated.connect(self._apply)
        fields.device.setToolTip("Devices are simulated, so none needs to be there")
        return fields

    def _apply(self) -> None:
        if self._built_for is not (self.session.is_open and self.session.work):
            return
        rows = [self.fields.get(index) for index in range(len(self.session.work.program.arguments))]
        try:
            shapes = _parse(parse_shapes, [fields and fields.shape.text().replace(",", "x") for fields in rows])
            dtypes = _parse(parse_dtypes, [fields and _picked(fields.dtype) for fields in rows])
            devices = _parse(parse_devices, [fields and _picked(fields.device) for fields in rows])
            typed = {index: field.value() for index, field in self.scalars.items()}
        except InspectorError as error:
            self._complain(str(error))
            return
        path = None if shapes or dtypes else self._spec.path
        scalars = tuple(map(typed.get, range(len(rows)))) if any(each is not None for each in typed.values()) else ()
        self._adopt(InputSpec(path, shapes, dtypes, devices, self._spec.seed, scalars=scalars))

    def _generate(self) -> None:
        """Random values of the shapes in use; pressed again, with the next seed."""
        known, spec = self.session.work.known_types(), self._spec
        sizes = [type_.sizes if isinstance(type_, TensorType) else None for type_ in known]
        shapes = tuple(None if each is None else tuple(size or 1 for size in each) for each in sizes)
        self._adopt(replace(spec, path=None, shapes=shapes, seed=spec.seed + (shapes == spec.shapes)))

    def _ask_for_file(self) -> None:
        folder = str(self.session.work.path.parent)
        name, _ = QFileDialog.getOpenFileName(self, "Inputs", folder, "Arrays (*.npz *.npy *.pt);;All files (*)")
        if name:
            self._adopt(InputSpec(Path(name), devices=self._spec.devices, seed=self._spec.seed))

    def _adopt(self, spec: InputSpec) -> None:
        try:
            if spec != self._spec:
                self.session.set_inputs(spec)
        except InspectorError as error:
            self._complain(str(error))
            return
        for fields in self.fields.values():
            fields.shape.setModified(False)
        for field in self.scalars.values():
            field.accept()
        self.invalidate()

    def _complain(self, problem: str) -> None:
        self.problem.setText(problem and sentence(problem))
        self.problem.setVisible(bool(problem))


def _add_row(grid: QGridLayout, headings: Sequence[str], *cells: QWidget) -> None:
    if not grid.count():
        grid.setVerticalSpacing(4)
        grid.setHorizontalSpacing(8)
        for place, title in enumerate(headings):
            grid.addWidget(label(title, "heading"), 0, place)
    line = grid.rowCount()
    for place, cell in enumerate(cells):
        grid.addWidget(cell, line, place)


def _button(text: str, act: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.clicked.connect(lambda: act())
    return button


def _holds_tensors(type_: Type) -> bool:
    return isinstance(type_, TensorType) or type_ == types.ANY or any(map(_holds_tensors, types.parts(type_)))


def _entry(entries: Sequence[Any] | None, index: int) -> Any:
    return entries[index] if entries and index < len(entries) else None


def _parse(parse: Callable[[str], tuple[Any, ...]], texts: Sequence[str | None]) -> tuple[Any, ...]:
    entries = parse(",".join((text or "").strip(" []()") or "?" for text in texts))
    return entries if any(entry is not None for entry in entries) else ()


def _picked(box: QComboBox) -> str:
    return box.currentText() if box.currentIndex() else ""


def _choose(box: QComboBox, wish: object, given: object) -> None:
    """The first item leaves the choice to the inputs, and says in brackets what they give."""
    box.setItemText(0, f"({given})" if given and not wish else "as given")
    if wish and box.findText(str(wish)) < 0:
        box.addItem(str(wish))
    box.setCurrentIndex(box.findText(str(wish)) if wish else 0)
