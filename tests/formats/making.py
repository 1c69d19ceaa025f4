"""Files for tests, made without torch."""

import io
import json
import pickle
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from inspector.errors import InspectorError
from inspector.formats.loading import load

FIXTURES = Path(__file__).parent / "fixtures"

GRAPH = """\
graph(%x.1 : Tensor,
      %n.1 : int):
  %2 : bool = prim::Constant[value=1]()
  %3 : float = prim::Constant[value=-1.5]()
  %4 : str = prim::Constant[value="floor"]()
  %x : Tensor = prim::Loop(%n.1, %2, %x.1)
    block0(%i : int, %x.11 : Tensor):
      %8 : Tensor = aten::div(%x.11, %3, %4) # model.py:3:19
      -> (%2, %8)
   = prim::Print(%x)
  return (%x)
"""


def zipped(entries, root="model/", method=zipfile.ZIP_STORED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(root + name, content)
    return data.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def plain(value):
    """The opcodes that push a plain Python value."""
    return pickle.dumps(value, 2)[2:-1]


def named(name):
    return b"c%s\n%s\n" % tuple(part.encode() for part in name.rsplit(".", 1))


def group(*items):
    return b"(" + b"".join(items) + b"t"


def call(name, *arguments):
    return named(name) + group(*arguments) + b"R"


def storage(key="0", kind="Float", device="cpu"):
    return group(plain("storage"), named(f"torch.{kind}Storage"), plain(key), plain(device), plain(0)) + b"Q"


def tensor(sizes, strides, offset=0, **where):
    view = map(plain, (offset, sizes, strides, False))
    return call("torch._utils._rebuild_tensor_v2", storage(**where), *view, call("collections.OrderedDict"))


def pickled(opcodes):
    return b"\x80\x02" + opcodes + b"."


def torch_saved(opcodes, **entries):
    """A `torch.save` file whose storage `0` holds the floats 0 to 11."""
    return zipped({"data.pkl": pickled(opcodes), "data/0": np.arange(12, dtype="<f4").tobytes(), **entries})


@cache
def fixtures(release):
    """The files that `tests/oracle/export_programs.py` wrote with one release of PyTorch."""
    return unzipped((FIXTURES / f"{release}.zip").read_bytes())


def exported(name, change=None, entry="models/model.json", release="2.13"):
    """An exported program, after `change` has edited the JSON of one entry in place."""
    entries = unzipped(fixtures(release)[f"{name}.pt2"])
    if change:
        key = next(key for key in entries if key.endswith(entry))
        content = json.loads(entries[key])
        change(content)
        entries[key] = json.dumps(content)
    return zipped(entries, root="")


def opened(folder, data, **options):
    path = folder / "model"
    path.unlink(missing_ok=True)  # The one before may still be mapped.
    path.write_bytes(data)
    return load(path, **options)


def refusal(folder, data, **options):
    with pytest.raises(InspectorError) as raised:
        opened(folder, data, **options)
    message = str(raised.value)
    assert message.startswith(f"{folder / 'model'}: ")
    return message.removeprefix(f"{folder / 'model'}: ")
