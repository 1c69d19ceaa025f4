"""Choosing a file of the user's own numbers to colour the graph by."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from inspector.errors import InspectorError
from inspector.ui.session.session import Notice, Session

_FILTER = "Numbers (*.json *.csv *.tsv *.txt);;All files (*)"


def choose_numbers(window: QWidget, session: Session) -> None:
    from inspector.formats.numbers import read_columns

    name, _ = QFileDialog.getOpenFileName(window, "Colour by numbers", str(session.work.path.parent), _FILTER)
    if not name:
        return
    try:
        columns = read_columns(Path(name))
    except InspectorError as error:
        offer = "Choose another", partial(choose_numbers, window, session)
        session.tell(Notice(f"Cannot colour by {error}", "error", offer=offer))
        return
    column, is_chosen = next(iter(columns)), True
    if len(columns) > 1:
        column, is_chosen = QInputDialog.getItem(window, "Colour by numbers", "Column:", list(columns), editable=False)
    if is_chosen:
        session.work.request = replace(session.work.request, numbers=columns[column])
        session.set_overlay("numbers")


def offer_to_choose(window: QWidget, session: Session) -> None:
    """For when the overlay is picked before there are any numbers."""
    if session.work.request.overlay == "numbers" and session.work.request.numbers is None:
        text = "Give a JSON or CSV file of numbers, keyed by value name, module path or operator."
        session.tell(Notice(text, offer=("Choose a file…", partial(choose_numbers, window, session))))
