"""The programs that come with the product."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from inspector.bundled import RESOURCES
from inspector.errors import InspectorError
from inspector.workspace.engine.request import Request

_FOLDER, _PREFIX = RESOURCES / "examples", "example:"


class Example(NamedTuple):
    name: str
    title: str
    summary: str
    path: Path
    pipeline: str | None
    """None for a recording, which brings its steps."""
    overlay: str | None = None

    @property
    def request(self) -> Request:
        return as_example(Request((self.path,)))


EXAMPLES = (
    Example(
        "conv-bn",
        "Shape classifier",
        "A small trained network. Watch each batch norm fold into its convolution.",
        _FOLDER / "conv-bn.pt",
        "freeze",
    ),
    Example(
        "mlp",
        "Multilayer perceptron",
        "Calls are inlined, weights become constants and dropout goes.",
        _FOLDER / "mlp.pt",
        "freeze",
    ),
    Example(
        "wasteful",
        "Wasteful arithmetic",
        "Repeated work, constants and dead code, removed one rewrite at a time.",
        _FOLDER / "wasteful.py",
        "optimize",
    ),
    Example(
        "views",
        "Views and writes",
        "Writes through views: which are dead, and which only look it.",
        _FOLDER / "views.py",
        "optimize",
        "alias",
    ),
    Example(
        "devices",
        "Devices, a branch and a loop",
        "Tensors move between cpu and cuda, on some paths only.",
        _FOLDER / "devices.py",
        "propagate-device",
        "device",
    ),
    Example(
        "inductor",
        "A torch.compile bug",
        "A real compilation by PyTorch 2.13, in which one pattern drops an argument.",
        _FOLDER / "inductor.recording",
        None,
    ),
)


def example_named(name: str) -> Example | None:
    return next((example for example in EXAMPLES if example.name == name), None)


def as_example(request: Request) -> Request:
    """If the request opens an example, with the example's pipeline and overlay wherever it names none."""
    example = next((example for example in EXAMPLES if request.files == (example.path,)), None)
    if example is None:
        return request
    passes = request.passes or ((example.pipeline,) if example.pipeline else ())
    return replace(request, passes=passes, overlay=request.overlay or example.overlay)


def program_path(text: str) -> Path:
    """A path, or `example:NAME`."""
    if not text.startswith(_PREFIX):
        return Path(text)
    example = example_named(text.removeprefix(_PREFIX))
    if example is None:
        raise InspectorError(f"there is no {text}; `inspector list examples` shows them")
    return example.path
