"""Choosing the batches to calibrate on, and finding the layers to keep in float."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from inspector.ui.session.session import Notice, Session
from inspector.ui.session.task import Task

if TYPE_CHECKING:
    from inspector.debug.values.keep_float import FloatLayers

_USUAL_RATIO = 30.0
_MOST_NAMED = 6


def calibrate_on_folder(session: Session, parent: QWidget) -> None:
    _calibrate(session, QFileDialog.getExistingDirectory(parent, "Calibrate on the files in a folder"))


def calibrate_on_file(session: Session, parent: QWidget) -> None:
    kinds = "Batches (*.npz *.npy *.pt *.pth);;All files (*)"
    _calibrate(session, QFileDialog.getOpenFileName(parent, "Calibrate on the batches in a file", "", kinds)[0])


def _calibrate(session: Session, name: str) -> None:
    if name:
        session.rerun(session.work.journal.position, calibration=Path(name))
        offer = "Use the inputs again", partial(session.rerun, None, calibration=None)
        session.tell(Notice(f"Static quantization now calibrates on {name}.", offer=offer))


def keep_float(session: Session, parent: QWidget) -> None:
    from inspector.workspace.jobs.quantizing import find_float_layers

    prompt = "Find the fewest layers to keep in float, for this ratio in dB:"
    ratio, is_chosen = QInputDialog.getDouble(parent, "Layers to keep in float", prompt, _USUAL_RATIO, -100, 300, 1)
    if is_chosen:
        job = partial(find_float_layers, min_snr=ratio)
        session.worker.submit(Task("Finding the layers to keep in float", job, partial(_tell, session)))


def _tell(session: Session, found: FloatLayers) -> None:
    head = str(found).partition("\n")[0]
    named = ", ".join(found.layers[:_MOST_NAMED]) + (", …" if found.layers[_MOST_NAMED:] else ".")
    offer = "Copy the setting", partial(QGuiApplication.clipboard().setText, found.usage)
    session.tell(Notice(f"{head} {named}", details=str(found), offer=offer) if found.layers else Notice(head))
