"""Frames and steps on the canvas, with software rendering: python benchmarks/frames.py MODEL... [-p PASSES]

The peer is a frame of the same canvas with no graph in it. Times are processor milliseconds.
"""

import argparse
import gc
import os
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.passes.pipeline import run_pipeline
from inspector.ui.canvas.widget import Canvas

ZOOMS = (2, 1, 0.6, 0.4, 0.3, 0.1, 0.02, 0.003, 0.0005)


def report(name: str, canvas: Canvas, actions: list[Callable[[], object]]) -> None:
    times = []
    for action in actions:
        start = time.process_time()
        action()
        canvas.repaint()
        times.append(1000 * (time.process_time() - start))
    print(f"| {name} | {np.median(times):.1f} | {np.percentile(times, 95):.1f} | {max(times):.1f} |", flush=True)


def pan_and_zoom(name: str, canvas: Canvas) -> None:
    canvas.open_all()
    for zoom in ZOOMS:
        canvas.fit()
        if zoom > canvas.camera.zoom:
            canvas.zoom_by(zoom / canvas.camera.zoom)
            report(f"{name}, panning at zoom {zoom}", canvas, [partial(canvas.pan_by, QPointF(0, -9))] * 60)
    canvas.fit()
    report(f"{name}, whole", canvas, [canvas.fit] * 60)
    report(f"{name}, zooming in", canvas, [partial(canvas.zoom_by, canvas.camera.zoom ** (-1 / 100))] * 100)


def step(name: str, canvas: Canvas, journal: Journal) -> None:
    def go(position: int) -> None:
        low, high = sorted((journal.position, position))
        journal.seek(position)
        canvas.show_change(journal.steps[low:high], journal.step(position) if position else None)

    count, chance = len(journal.steps), random.Random(0)
    report(f"{name}, the next step", canvas, [partial(go, number) for number in range(1, min(count, 100) + 1)])
    report(f"{name}, a jump", canvas, [partial(go, chance.randint(0, count)) for _ in range(20)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("-p", "--passes", help="also step through these")
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720))
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    gc.set_threshold(100_000, 20, 100)  # as the command does
    QApplication([])
    canvas = Canvas()
    canvas.animated = False
    canvas.resize(*arguments.size)
    canvas.show()
    QTest.qWaitForWindowExposed(canvas)
    print("| What | Median | 95 in 100 | Worst |\n|---|---|---|---|")
    report("no graph", canvas, [canvas.update] * 60)
    for path in arguments.models:
        program = load(path)
        canvas.show_program(program)
        pan_and_zoom(path.name, canvas)
        if arguments.passes:
            journal = Journal(program)
            run_pipeline(journal, arguments.passes.split(","))
            journal.seek(0)
            canvas.show_program(program)
            if journal.steps:
                step(path.name, canvas, journal)


if __name__ == "__main__":
    main()
