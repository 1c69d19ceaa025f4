"""Take the pictures in docs/pictures again: make_pictures.py [SCENE ...]. It needs the `docs` extra.

Each scene drives the real window, and saves all of it, the graph, or one panel. The scene `pytorch` needs torch.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication, QWidget

from inspector.bundled import RESOURCES
from inspector.formats.inputs import InputSpec, parse_devices, parse_shapes
from inspector.formats.numbers import Numbers
from inspector.ui.session.preferences import Preferences
from inspector.ui.shell.window import Window
from inspector.workspace.engine.examples import program_path
from inspector.workspace.engine.request import Request
from inspector.workspace.lessons.reading import find_lesson
from inspector.workspace.lessons.references import find

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
LESSONS = RESOURCES / "lessons"
FRAME_MS = 1600


def in_few_colours(picture: Image.Image, colours: int = 256) -> Image.Image:
    """A palette makes a screenshot a third of the size. This method keeps the small patches of strong colour."""
    return picture.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)


class Camera:
    """A window that is driven to a scene and photographed."""

    def __init__(self, preferences: Path) -> None:
        self.window = Window(Preferences(preferences))
        self.session, self.workbench = self.window.session, self.window.workbench
        self.window.choose_theme("light")
        self.window.resize(1280, 720)
        self.window.show()

    def settle(self) -> None:
        for _ in range(5):
            QApplication.processEvents()
            while not self.window.is_settled():
                QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            self.workbench.canvas.settle()

    def open(
        self, program: str | Path, *passes: str, shapes: str = "", devices: str = "", fault: str = "", **fields
    ) -> None:
        inputs = InputSpec(shapes=parse_shapes(shapes), devices=parse_devices(devices))
        faults = frozenset(fault.split())
        self.window.files.open(
            Request((program_path(str(program)),), passes=passes, inputs=inputs, faults=faults, **fields)
        )
        self.settle()

    def do(self, *actions: str) -> None:
        for action in actions:
            self.window.menus.actions[action].trigger()
            self.settle()

    def select(self, reference: str) -> None:
        """As a lesson names a node: `conv2d#2`, `%hidden`."""
        self.session.select(find(self.session.work.program, reference).site)
        self.settle()

    def picture(self, part: QWidget | None = None) -> Image.Image:
        self.settle()
        return Image.fromqpixmap((part or self.window).grab()).convert("RGB")

    def save(self, name: str, part: QWidget | None = None, height: int | None = None) -> None:
        picture = self.picture(part)
        picture = picture.crop((0, 0, picture.width, min(height or picture.height, picture.height)))
        in_few_colours(picture).save(PICTURES / f"{name}.png", optimize=True)

    def save_overlay(self) -> None:
        self.save(f"overlay-{self.session.work.request.overlay}", self.workbench.graph)

    def save_panel(self, name: str, height: int | None = None) -> None:
        """`height` cuts off the empty part of a panel at a side."""
        self.session.show_panel(name)
        self.save(f"panels/{name}", self.workbench.docks[name], height)


def fold(camera: Camera) -> None:
    camera.open("example:conv-bn")
    frames = []
    for action in ("start", "next-notable", "next-notable", "next-notable", "run"):
        camera.do(action)
        frames.append(in_few_colours(camera.picture(), 128))
    frames[0].save(PICTURES / "stepping.gif", save_all=True, append_images=frames[1:], duration=FRAME_MS, loop=0)
    camera.save_panel("compare")
    camera.session.close_panel("compare")
    camera.do("previous-notable")
    camera.session.framing_wanted.emit()
    camera.save("window")
    camera.workbench.graph.toggle_split()
    camera.save("side-by-side", camera.workbench.graph)
    camera.workbench.graph.toggle_split()
    camera.save_panel("passes", 400)
    camera.save_panel("step", 500)
    for name in ("ir", "diff"):
        camera.save_panel(name)
    camera.select("conv2d#2")
    for name in ("source", "tensor", "module"):
        camera.save_panel(name)
    camera.save_panel("pipeline")


def refusal(camera: Camera) -> None:
    camera.open(LESSONS / "tapped_conv.py", shapes="1x2x6x6")
    camera.session.show_refusal(camera.session.refusals.standing[-1].refusal)
    camera.do("fit")
    camera.save("declined")
    camera.save_panel("selection")


def devices(camera: Camera) -> None:
    camera.open("example:devices", "propagate-device", devices="cpu,cpu,?,?", overlay="device")
    steps = camera.session.work.journal.steps
    camera.session.seek(max(number for number, step in enumerate(steps, 1) if step.title.startswith("sweep 1")))
    camera.settle()
    camera.do("fit")
    camera.save_overlay()
    camera.save_panel("inputs")
    camera.open(LESSONS / "mixed_devices.py", "optimize", shapes="2x3,2x3", devices="cpu,cpu")
    camera.save_panel("problems")


def aliases(camera: Camera) -> None:
    camera.window.choose_theme("dark")
    camera.open("example:views", "optimize", overlay="alias")
    camera.do("fit", "zoom-out")
    camera.save_overlay()


def overlap(camera: Camera) -> None:
    camera.open(LESSONS / "overlaps.py", "dce", shapes="4x4", overlay="overlap")
    camera.select("%even")
    camera.do("fit")
    camera.save_overlay()
    camera.window.resize(1280, 1260)  # The drawer then has room for every view.
    camera.save_panel("storage")


def errors(camera: Camera) -> None:
    camera.open("example:mlp", "quantize-static", overlay="error")
    camera.do("end", "fit")
    camera.save_overlay()
    camera.session.set_overlay("local-error")
    camera.settle()
    camera.save_overlay()
    camera.session.set_overlay("error")
    camera.save_panel("values")
    table = camera.workbench.panel("values").table
    table.selectRow(0)
    table.activated.emit(table.currentIndex())
    camera.save_panel("pair")


def numbers(camera: Camera) -> None:
    times = Numbers("ms", {"first": 0.9, "second": 2.4, "head": 0.3, "aten::tanh": 0.1})
    camera.open("example:mlp", overlay="numbers", numbers=times)
    camera.do("end", "fit")
    camera.save_overlay()


def blame(camera: Camera) -> None:
    camera.open("example:views", "dce", fault="missing-alias-annotations")
    camera.do("blame")
    camera.save("blame")
    camera.save_panel("blame")
    camera.session.close_panel("blame")
    camera.do("fuzz")
    camera.save_panel("fuzz")


def memory(camera: Camera) -> None:
    camera.open(LESSONS / "normalize.py", "static-runtime", shapes="16x64")
    camera.do("end")
    camera.save_panel("memory")


def notices(camera: Camera) -> None:
    camera.open(LESSONS / "quantized_twins.pt", "mobile", shapes="1x2x4x4", fault="conv-suffix-match")
    camera.save_panel("notices", 90)


def lesson(camera: Camera) -> None:
    camera.window.tutor.begin(find_lesson("devices"))
    camera.settle()
    camera.window.tutor.answer("cuda")
    camera.save("lesson")


def pytorch(camera: Camera) -> None:
    if find_spec("torch"):
        camera.open("example:wasteful", "optimize")
        camera.do("pytorch-kernels")
        camera.save_panel("pytorch")


SCENES = (fold, refusal, devices, aliases, overlap, errors, numbers, blame, memory, notices, lesson, pytorch)


def take_pictures(*names: str) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    QApplication([])
    with TemporaryDirectory() as scratch:
        for scene in SCENES:
            if scene.__name__ in names or not names:
                camera = Camera(Path(scratch) / f"{scene.__name__}.ini")
                scene(camera)
                camera.window.close()


if __name__ == "__main__":
    take_pictures(*sys.argv[1:])
