"""Reading the window's first model in a second process, while this one imports Qt and builds the window."""

from __future__ import annotations

import gc
import os
import shutil
import socket
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NoReturn

from inspector.errors import InspectorError
from inspector.formats.archive import map_file
from inspector.formats.loading import load_model
from inspector.formats.readers import Opening
from inspector.workspace.engine.copies import new_folder, private_copy
from inspector.workspace.engine.request import Request
from inspector.workspace.worker.program_pickles import pack_program, unpack_program

if TYPE_CHECKING:
    from inspector.workspace.engine.investigation import Investigation


class ReadAhead:
    """A fork that reads a request's file into `folder`. Whatever it cannot deliver, `open` reads in the usual way."""

    def __init__(self, request: Request, file: memoryview) -> None:
        self._file = file
        self.folder: TemporaryDirectory[str] = new_folder()
        self._channel, other_end = socket.socketpair()
        # The warning is about locks that other threads hold, and ours only sleeps.
        with other_end, warnings.catch_warnings(action="ignore"):
            self._child = os.fork()
            if self._child == 0:
                self._channel.close()
                self._deliver(request, other_end)

    @staticmethod
    def begin(request: Request) -> ReadAhead | None:
        """None where a fork is not safe, as it is not once Qt is loaded, or where there is not just one file."""
        if sys.platform != "linux" or "PySide6" in sys.modules or len(request.files) != 1:
            return None
        with suppress(InspectorError, OSError):
            # A pipe can be read only once.
            return ReadAhead(request, map_file(request.files[0])) if request.files[0].is_file() else None
        return None

    def open(self, request: Request) -> Investigation:
        """Wait for the program. `request` has the file, entry and mode that it began with."""
        from inspector.workspace.engine.investigation import Investigation
        from inspector.workspace.engine.sources import StepSource

        with self._channel, self._channel.makefile("rb") as stream:
            payload = stream.read()
            with suppress(OSError):
                self._channel.sendall(b"!")
        folder, path = Path(self.folder.name), request.files[0]
        if os.waitpid(self._child, 0)[1] != 0:
            return Investigation.open(request, folder)
        copy = folder / path.name if (folder / path.name).exists() else None
        program = unpack_program(payload, map_file(copy) if copy else self._file)
        return Investigation(request, copy, StepSource(program, path))

    def _deliver(self, request: Request, channel: socket.socket) -> NoReturn:
        """Status 0 says that the whole program was sent."""
        status, is_taken, path = 1, False, request.files[0]
        try:
            gc.disable()
            with suppress(Exception):  # The window meets the same fault, and says what it is.
                copy = private_copy(self._file, Path(self.folder.name) / path.name)
                file = map_file(copy) if copy else self._file
                if program := load_model(file, Opening(path.name, request.entry, request.training)):
                    channel.sendall(pack_program(program, file))
                    status = 0
            channel.shutdown(socket.SHUT_WR)
            is_taken = bool(channel.recv(1))
        finally:
            if not is_taken:  # The window has gone without a chance to tidy up.
                shutil.rmtree(self.folder.name, ignore_errors=True)
            os._exit(status)
