import numpy as np
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QInputDialog

from inspector.workspace.engine.request import Request
from tests.passes.test_calibration import MODEL


def test_calibrating_on_a_folder_and_keeping_layers_in_float(worker_in_process, user, tmp_path, monkeypatch):
    np.save(tmp_path / "wide.npy", np.float32([[-1.5, 1.5], [1.25, -1], [1, 1], [-1, -1]]))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *_: (20.0, True))
    user.window.files.open(Request((MODEL,), passes=("quantize-static",)))
    user.wait()
    user.window.menus.actions["calibrate-folder"].trigger()
    user.wait()
    assert any("from -1.5 to 1.5" in step.reason for step in user.work.journal.steps)
    user.window.menus.actions["keep-float"].trigger()
    user.wait()
    assert "fourth" in user.banner
    user.click(user.window.banner.offer)
    assert QGuiApplication.clipboard().text().startswith("-p 'quantize-static{keep-float=")
