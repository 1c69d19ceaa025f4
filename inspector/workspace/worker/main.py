"""The worker process. It takes orders on standard input and answers on standard output until the window goes."""

import os
import pickle
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, NoReturn

from inspector.errors import InspectorError
from inspector.workspace.engine.catalogue import with_kernels
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Done, Failed, Opening, Order
from inspector.workspace.jobs.steps import catch_up
from inspector.workspace.plugins import watching
from inspector.workspace.plugins.watching import PluginError
from inspector.workspace.worker.garbage import collect_seldom
from inspector.workspace.worker.sampling import report_running_nodes
from inspector.workspace.worker.transport import HEADER, Wire


def carry_out(work: Investigation, order: Order, send: Callable[[object], None]) -> None:
    work.request = order.request
    with suppress(PluginError):  # The jobs that need the plugin say what is wrong with it.
        work.request = with_kernels(order.request)
    try:
        if order.events:
            catch_up(work, send, order.events)
        send(Done(order.job(work, send)))
    except PluginError as error:
        send(Failed(error.brief, str(error)))
    except InspectorError as error:
        send(Failed(str(error), site=getattr(error, "site", None)))
    except Exception as error:
        send(Failed(f"{type(error).__name__}: {error}", traceback.format_exc()))


def _read_frame(stream: BinaryIO) -> bytes:
    header = stream.read(HEADER.size)
    return stream.read(HEADER.unpack(header)[0]) if len(header) == HEADER.size else b""


def _listen(stream: BinaryIO, orders: "SimpleQueue[bytes]", folder: Path) -> NoReturn:
    """It has its own thread, so that the worker ends with the window even in the middle of a job."""
    while payload := _read_frame(stream):
        orders.put(payload)
    _leave(folder)


def _leave(folder: Path) -> NoReturn:
    """A window that closes in good order kills its worker first, so this one had no chance to tidy up."""
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main() -> None:
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes get descriptors of their own, so that a stray print cannot break into a message.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Nor can a stray read take an order. On Windows, a library that merely looks at standard input as it loads would
    # also wait behind the listening thread, for ever.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    opening: Opening = pickle.loads(_read_frame(incoming))
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, orders, opening.folder), daemon=True).start()

    try:
        work = Investigation(opening.request, opening.copy)
    except InspectorError as error:
        sys.exit(str(error))
    if work.first_free_id != opening.first_free_id:
        sys.exit("the file has changed since it was opened; reload it")
    wire = Wire(work.program, opening.folder)

    def send(message: object) -> None:
        frame = wire.pack(message)
        try:
            outgoing.write(frame)
            outgoing.flush()
        except OSError:  # On Windows, a broken pipe is EINVAL.
            _leave(opening.folder)

    report_running_nodes(work, send)
    while True:
        order = wire.unpack(orders.get())
        if order.request.plugins:
            watching.begin(opening.notes)
        carry_out(work, order, send)


if __name__ == "__main__":
    main()
