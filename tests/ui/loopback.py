"""A stand-in for the worker's QProcess that does the same work in this process, as starting Python is slow."""

import pickle

from PySide6.QtCore import QByteArray, QProcess, QTimer

from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.worker.main import carry_out
from inspector.workspace.worker.transport import Wire, take_frame


class Loopback(QProcess):
    def start(self, program, arguments):
        self.work, self.orders, self.answers = None, bytearray(), b""

    def write(self, frame):
        self.orders += frame
        QTimer.singleShot(0, self, self.take_order)

    def kill(self):
        self.orders.clear()

    def take_order(self):
        if not (payload := take_frame(self.orders)):
            return
        if self.work is None:
            opening = pickle.loads(payload)
            self.work = Investigation(opening.request, opening.copy)
            self.wire = Wire(self.work.program, opening.folder)
        else:
            carry_out(self.work, self.wire.unpack(payload), self.send)
            self.readyReadStandardOutput.emit()

    def send(self, message):
        self.answers += self.wire.pack(message)

    def readAllStandardOutput(self):
        answers, self.answers = self.answers, b""
        return QByteArray(answers)
