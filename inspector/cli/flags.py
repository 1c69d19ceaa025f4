"""The flags that commands share, and the request that they add up to."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, parse_devices, parse_dtypes, parse_shapes
from inspector.passes.notation import parse_pipeline, spell
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.catalogue import check_request
from inspector.workspace.engine.examples import program_path
from inspector.workspace.engine.request import Request
from inspector.workspace.overlays.colouring import OVERLAYS

if TYPE_CHECKING:
    from inspector.formats.numbers import Numbers


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return whole_number


def add_shared_flags(parser: ArgumentParser, files: int | str = 1) -> None:
    """`files` is how many the command takes, as argparse's `nargs`."""
    add = parser.add_argument
    add(
        "files",
        nargs=files,
        type=program_path,
        metavar="FILE",
        help="a .pt, .pt2, IR text, .py file or recording, or example:NAME",
    )
    add("--entry", metavar="NAME", help="the method or function (default: forward, else the last one)")
    add("--training", action="store_true", help="keep the saved training flags, and do not load in eval mode")

    add = parser.add_argument_group("passes").add_argument
    add("-p", "--passes", action="append", default=[], metavar="A,B", help="passes and pipelines, in order")
    add("--step", type=at_least(0), metavar="N", help="stop after N rewrites; 0 is the program as loaded")
    add("--skip", type=at_least(1), action="append", default=[], metavar="N", help="leave out that rewrite")
    add("--fault", action="append", default=[], metavar="NAME", help="switch on a known compiler bug")
    add_plugin_flag(add)

    add = parser.add_argument_group("inputs and runs").add_argument
    add("--inputs", type=Path, metavar="IN.npz", help="the arguments, from a .npz, .npy or torch.save file")
    add("--calibration", type=Path, metavar="PATH", help="batches for static quantization: a file or a folder of them")
    add("--shapes", type=parse_shapes, default=(), metavar="1x3x8x8,scalar,?", help="one entry an argument")
    add("--dtypes", type=parse_dtypes, default=(), metavar="float32,int64,?", help="one entry an argument")
    add("--devices", type=parse_devices, default=(), metavar="cpu,cuda,?", help="one entry an argument; simulated")
    add("--seed", type=at_least(0), default=0, metavar="N", help="for random inputs and random operators")
    add("--calls", type=at_least(1), default=1, metavar="N", help="call N times; module state carries over")
    add("--engine", choices=("fbgemm", "qnnpack"), default="fbgemm", help="whose quantized arithmetic to reproduce")


def add_plugin_flag(add: Callable[..., object]) -> None:
    text = "load your own passes, kernels and overlays"
    add("--plugin", dest="plugins", type=_plugin_path, action="append", default=[], metavar="FILE.py", help=text)


def _plugin_path(text: str) -> Path:
    if not Path(text).is_file():
        raise ArgumentTypeError(f"there is no file {text}")
    return Path(text).absolute()


def add_overlay_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--overlay", metavar="NAME", help=f"what colours the values: {', '.join(OVERLAYS)}")
    parser.add_argument("--numbers", type=Path, metavar="FILE", help="colour by your own numbers, from JSON or CSV")
    parser.add_argument("--column", metavar="NAME", help="which column of --numbers (default: the first of numbers)")


def _numbers(arguments: Namespace) -> Numbers | None:
    if getattr(arguments, "numbers", None):
        from inspector.formats.numbers import read_numbers

        return read_numbers(arguments.numbers, arguments.column)
    if getattr(arguments, "overlay", None) == "numbers" or getattr(arguments, "column", None):
        raise InspectorError("there are no numbers to colour by; name a JSON or CSV file with --numbers")
    return None


def add_save_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--save", type=Path, metavar="OUT", help="save the program, inputs and steps as a recording")


def request_from(arguments: Namespace) -> Request:
    passes = spell(parse_pipeline(arguments.passes))
    numbers = _numbers(arguments)
    request = Request(
        files=tuple(arguments.files),
        entry=arguments.entry,
        training=arguments.training,
        passes=passes,
        step=arguments.step,
        skip=frozenset(arguments.skip),
        faults=frozenset(arguments.fault),
        inputs=InputSpec(arguments.inputs, arguments.shapes, arguments.dtypes, arguments.devices, arguments.seed),
        calibration=arguments.calibration,
        settings=RunSettings(arguments.calls, arguments.engine, arguments.seed),
        overlay=getattr(arguments, "overlay", None) or ("numbers" if numbers else None),
        numbers=numbers,
        plugins=tuple(dict.fromkeys(arguments.plugins)),
    )
    check_request(request)
    if request.overlay and request.overlay not in OVERLAYS and not request.plugins:
        from inspector.workspace.overlays.plugin_overlays import colouring_for

        colouring_for(request)
    return request
