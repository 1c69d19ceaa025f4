"""What the TorchScript tests share."""

import textwrap
import zipfile
from pathlib import Path

import numpy as np

from inspector.formats.loading import load_text
from inspector.ir.tensor import Tensor
from inspector.runtime.running import RunSettings, run

HERE = Path(__file__).parent
PROGRAMS = (HERE / "programs.torchscript").read_text(encoding="utf-8")
FIXTURES = HERE / "fixtures"


def compiled(text, entry=None):
    return load_text(textwrap.dedent(text).lstrip("\n"), entry)


def results(program, *arguments, calls=1):
    """What the program returns, as plain Python values. An array stands for a tensor."""
    given = [Tensor.of(np.array(item)) if isinstance(item, np.ndarray) else item for item in arguments]
    return _plain(run(program, given, RunSettings(calls=calls)).last.results[0])


def _plain(value):
    if isinstance(value, Tensor):
        return value.to_numpy().tolist()
    return type(value)(map(_plain, value)) if isinstance(value, list | tuple) else value


def operators(program):
    """The entry's operators with their overloads, in order."""
    return [node.schema.full_name.removesuffix(".default") for node in program.graph.walk() if node.schema]


def kinds(program):
    return [node.kind for node in program.graph.walk() if node.kind != "prim::Constant"]


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def write_archive(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), data, zipfile.ZIP_DEFLATED)
    return path
