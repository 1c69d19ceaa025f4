"""The programs that come with the product."""

from pathlib import Path
from typing import NamedTuple

from inspector.bundled import RESOURCES
from inspector.errors import InspectorError

_FOLDER, _PREFIX = RESOURCES / "examples", "example:"


class Example(NamedTuple):
    name: str
    title: str
    summary: str
    path: Path
    pipeline: str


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
    ),
    Example(
        "devices",
        "Devices, a branch and a loop",
        "Tensors move between cpu and cuda, on some paths only.",
        _FOLDER / "devices.py",
        "propagate-device",
    ),
)


def example_named(name: str) -> Example | None:
    return next((example for example in EXAMPLES if example.name == name), None)


def program_path(text: str) -> Path:
    """A path, or `example:NAME`."""
    if not text.startswith(_PREFIX):
        return Path(text)
    example = example_named(text.removeprefix(_PREFIX))
    if example is None:
        raise InspectorError(f"there is no {text}; `inspector list examples` shows them")
    return example.path
