"""The Inputs panel's fields for arguments that are a `bool`, an `int` or a `float`."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ui.widgets.basic import row

Scalar = bool | int | float

_HINTS: dict[types.Type, str] = {
    types.BOOL: "True or False",
    types.INT: "a whole number",
    types.FLOAT: "a number",
    types.SCALAR: "a number",
}


def scalar_type(type_: types.Type) -> types.Type | None:
    """The kind of number that an argument takes, if it takes one."""
    return next((member for member in types.members(type_) if member in _HINTS), None)


class ScalarField(QWidget):
    """A chooser for a `bool`, or a text field for a number. Left empty, the inputs' own value is used."""

    edited = Signal()

    def __init__(self, name: str, type_: types.Type) -> None:
        super().__init__()
        self._name, self._type = name, type_
        self.editor: QComboBox | QLineEdit = QComboBox() if type_ == types.BOOL else QLineEdit()
        if isinstance(self.editor, QComboBox):
            self.editor.addItems(["", "True", "False"])
            self.editor.setProperty("takes_arrows", True)
            self.editor.activated.connect(self.edited)
        else:
            self.editor.editingFinished.connect(self.edited)
        self.editor.setAccessibleName(f"value of {name}")
        self.setLayout(row(self.editor))
        self.setFixedWidth(104)

    def show_value(self, typed: Scalar | None, in_use: Scalar | None) -> None:
        given = "as given" if in_use is None or typed is not None else f"({in_use})"
        if isinstance(self.editor, QComboBox):
            self.editor.setItemText(0, given)
            self.editor.setCurrentIndex(0 if typed is None else 1 if typed else 2)
        else:
            self.editor.setPlaceholderText(given)
            if not self.editor.isModified():
                self.editor.setText("" if typed is None else repr(typed))

    def accept(self) -> None:
        """What was typed is in use, and may be written over from now on."""
        if isinstance(self.editor, QLineEdit):
            self.editor.setModified(False)

    def value(self) -> Scalar | None:
        if isinstance(self.editor, QComboBox):
            return (None, True, False)[self.editor.currentIndex()]
        text = self.editor.text().strip().replace("−", "-")
        if not text:
            return None
        try:
            is_whole = self._type == types.INT or (self._type == types.SCALAR and text.lstrip("+-").isdecimal())
            number = int(text) if is_whole else float(text)
        except ValueError:
            raise InspectorError(f"{self._name} takes {_HINTS[self._type]}, and {text!r} is not one") from None
        if is_whole and not -(2**63) <= number < 2**63:
            raise InspectorError(f"{self._name} takes a whole number of at most 64 bits")
        return number
