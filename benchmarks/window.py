"""The window's speed beside its peers: python benchmarks/window.py FOLDER [--only start,layout,...]

FOLDER is what zoo.py writes. Rendering is in software, at 1280x720. Each row gives the time on the clock and on the
processor. A start uses two cores, so its time on the processor is that of all its processes together.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from layout import every_node, time_dot, time_ours
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.passes.pipeline import run_pipeline
from inspector.ui.session.preferences import Preferences
from inspector.ui.shell.window import Window
from inspector.workspace.engine.request import Request
from inspector.workspace.worker.garbage import collect_seldom

MODELS = [f"{name}{suffix}" for name in ("resnet50", "densenet121", "swin_t") for suffix in (".pt", ".pt2")]
SMALL, LARGE = "deep_5000.ir", "deep_50000.ir"
STARTS = 5
ZOOMS = (2, 1, 0.6, 0.4, 0.3, 0.1, 0.02, 0.003, 0.0005)
EMPTY_WINDOW = """import sys, numpy, networkx
from PySide6.QtWidgets import QApplication, QMainWindow
application, window = QApplication([]), QMainWindow()
window.resize(1280, 720), window.show(), application.processEvents(), window.grab().save(sys.argv[1])"""

Row = tuple[str, str, str]
"""What was measured, our figure, and the peer's or the aim."""


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.thread_time()])


def milliseconds(times: np.ndarray) -> str:
    return f"{1000 * times[0]:.0f} ms ({1000 * times[1]:.0f} ms on the processor)"


def start(folder: Path, patience: float) -> Iterator[Row]:
    """From the command to its exit, with a saved picture. The first run of each only warms the caches."""

    def timed(*arguments: str | Path) -> np.ndarray:
        before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
        return np.subtract((time.perf_counter(), sum(os.times()[2:4])), before)

    with TemporaryDirectory() as scratch:
        environment = {"PYTHONPYCACHEPREFIX": scratch} | dict(os.environ, PYTHONDONTWRITEBYTECODE="")
        picture = Path(scratch) / "window.png"
        for name in MODELS:
            commands = ("-m", "inspector", folder / name, "--screenshot", picture), ("-c", EMPTY_WINDOW, picture)
            ours, empty = np.median([[timed(*command) for command in commands] for _ in range(1 + STARTS)][1:], axis=0)
            peer = "{:.2f} ({:.2f}) times the empty window's {:.0f} ms; aim 2.2".format(*ours / empty, 1000 * empty[0])
            yield f"Start to drawn graph, {name}", milliseconds(ours), peer


def layout(folder: Path, patience: float) -> Iterator[Row]:
    for name, aim in (("densenet121.pt", "20 times"), (SMALL, "0.3 s"), (LARGE, "3 s")):
        program = load(folder / name)
        run_pipeline(Journal(program), ["inline"])
        ours, _ = time_ours(program)
        peer = time_dot(every_node(program), ours, patience * (name != LARGE))
        yield f"Layout, {name}, all boxes open", f"{ours:.2f} s on the processor", f"dot: {peer}; aim {aim}"


@contextmanager
def new_window() -> Iterator[Window]:
    with TemporaryDirectory() as scratch:
        window = Window(Preferences(Path(scratch) / "window.ini"))
        window.show()
        window.activateWindow()
        QTest.qWaitForWindowActive(window)
        try:
            yield window
        finally:
            window.close()
            window.deleteLater()


def pause(duration: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(duration, loop.quit)
    loop.exec()


def settle(window: Window) -> None:
    while not window.is_settled():
        pause(20)
    pause(300)


def repainted(window: Window, actions: Iterable[Callable[[], object]]) -> np.ndarray:
    """The time within which 95 in 100 actions are done, with every panel refreshed and the window painted."""
    times = []
    for action in actions:
        before = clocks()
        action()
        window.workbench.graph.canvas.settle()
        QApplication.processEvents()
        QApplication.sendPostedEvents()
        times.append(clocks() - before)
    return np.percentile(times, 95, axis=0)


def frames(folder: Path, patience: float) -> Iterator[Row]:
    with new_window() as window:
        window.files.open(Request((folder / LARGE,), passes=("inline",)))
        settle(window)
        canvas, times = window.workbench.graph.canvas, {}
        for dock in window.workbench.docks.values():
            dock.close()
        for zoom in ZOOMS:
            canvas.fit()
            canvas.zoom_by(zoom / canvas.camera.zoom)
            times[zoom] = repainted(window, [partial(canvas.pan_by, QPointF(0, -9))] * 60)
        worst = max(times, key=lambda zoom: times[zoom][1])
        yield f"A frame while panning {LARGE}, at the worst zoom ({worst})", milliseconds(times[worst]), "aim 16 ms"
        canvas.fit()
        zooming = [partial(canvas.zoom_by, canvas.camera.zoom ** (-1 / 100))] * 100
        yield f"A frame while zooming into {LARGE}", milliseconds(repainted(window, zooming)), "aim 16 ms"


def steps(folder: Path, patience: float) -> Iterator[Row]:
    for name, step_aim, jump_aim in (("densenet121.pt", 33, 150), (SMALL, 50, 300)):
        with new_window() as window:
            window.files.open(Request((folder / name,)))
            settle(window)
            session, chance, times = window.session, random.Random(0), []
            count = len(session.work.journal.steps)
            for fifth in range(5):
                session.seek(count * fifth // 5)
                settle(window)
                times.append(repainted(window, [partial(QTest.keyClick, window, Qt.Key.Key_Right)] * 30))
                assert session.work.journal.position == count * fifth // 5 + 30, "the keys were lost"
            yield f"Key press to repainted step, {name}", milliseconds(np.max(times, axis=0)), f"aim {step_aim} ms"
            jumps = [partial(session.seek, chance.randint(0, count)) for _ in range(30)]
            yield f"A jump among its {count:,} steps", milliseconds(repainted(window, jumps)), f"aim {jump_aim} ms"


def longest_stall(window: Window, job: Callable[[], object]) -> np.ndarray:
    """The longest wait of a timer that is due every 2 ms, from the start of a job until all is quiet."""
    ticks, timer = [clocks()], QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(clocks()))
    timer.start()
    job()
    settle(window)
    timer.stop()
    return np.diff(ticks, axis=0).max(axis=0)


def stalls(folder: Path, patience: float) -> Iterator[Row]:
    for name in ("densenet121.pt", LARGE):
        with new_window() as window:
            jobs = {
                "opening and freezing": partial(window.files.open, Request((folder / name,))),
                "colouring": partial(window.session.set_overlay, "device"),
                "running": window.session.compare,
            }
            for title, job in jobs.items():
                yield f"Longest stall, {title} {name}", milliseconds(longest_stall(window, job)), "aim 100 ms"


def optimized(path: Path) -> tuple[float, float]:
    """The processor seconds of the passes alone, and the process's peak in megabytes."""
    collect_seldom()
    journal, before = Journal(load(path)), time.process_time()
    run_pipeline(journal, ["optimize"])
    return time.process_time() - before, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling(folder: Path, patience: float) -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        small, large = np.array(list(fresh.map(optimized, [folder / SMALL, folder / LARGE])))
    times, memory = large / small
    yield f"optimize, {LARGE}", f"{large[0]:.1f} s on the processor", f"{times:.1f} times {SMALL}; aim 12"
    yield "Its peak memory", f"{large[1]:.0f} MB", f"{memory:.1f} times {SMALL}; aim 12, and under 1 GB"


# A child's peak memory starts from its parent's, so that part comes first.
PARTS = {part.__name__: part for part in (scaling, start, layout, frames, steps, stalls)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(PARTS), help="some of: %(default)s")
    parser.add_argument("--patience", type=float, default=60, help="seconds to wait for dot; 0 leaves it out")
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    collect_seldom()
    QApplication([])
    print("| What | Ours | Beside |\n|---|---|---|")
    for name in arguments.only.split(","):
        for row in PARTS[name](arguments.folder, arguments.patience):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
