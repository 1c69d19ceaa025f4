"""Damaged files: whatever is wrong with one, only our own error comes out. FUZZ_CASES sets how many are tried."""

import contextlib
import io
import json
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load_text
from inspector.formats.numbers import read_numbers
from inspector.formats.pickles import read_pickle
from inspector.ir.printer import print_graph
from inspector.ir.size_parser import parse_size
from inspector.ir.values import tensors_in
from inspector.ir.verifier import verify
from inspector.passes.notation import parse_pipeline
from inspector.passes.table import BUILT_IN
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from tests.formats import test_printed as printed
from tests.formats.making import GRAPH, call, exported, fixtures, group, opened, plain, tensor, unzipped, zipped

CASES = int(os.environ.get("FUZZ_CASES", "150"))
pytestmark = pytest.mark.filterwarnings("error")

RICH_GRAPH = """\
graph(%self : __torch__.Net, %x : Float(2, *, strides=[3, 1], device=cuda:0), %o : Dict(str, int[])?):
  %w : Tensor = prim::GetAttr[name="w"](%self), scope: __module.a/__module.a.b # net.py:1:2
  %t : (int, Long(2), complex) = prim::Constant[value=(1,  0  1 [ CPULongType{2} ], 1.-2.j)]()
  %s : Half(1) = prim::Constant[value={2.5}]()
  %d : Dict(str, int[]) = prim::Constant[value=annotate(Dict[str, List[int]],{"a\\n": [1]})]()
  %a, %b, %c = prim::TupleUnpack(%t)
  %is : bool = prim::isinstance[types=[list, int]](%o)
  %f : Future[Tensor] = prim::fork_0(%x)
  %y : Tensor = prim::If(%is)
    block0():
      %g : Tensor = aten::gelu(%x)
      -> (%g)
    block1():
      %p : Tensor = ^F(3)(%f)
      -> (%p)
  return (%y, %d)
with prim::fork_0 = graph(%x : Tensor):
  return (%x)
"""
RICH_LISTING = """\
class GraphModule(torch.nn.Module):
    def forward(self, s0: "Sym(s0)", x: "f32[s0, 4][4, 1]cpu", mask: "b8[]"):
         # File: model.py:7 in forward, code: y = x[1:, None] * 2
        size: "Sym(2*s0 - 1)" = s0 * 2 - 1
        part: "f32[s0 - 1, 1, 4]" = x[(slice(1, None, None), None)]
        top = torch.ops.aten.max.dim(part, -1, keepdim = True);  part = None
        values: "f32[s0 - 1, 1, 1]" = top[0];  top = None
        half: "bf16[s0 - 1, 1, 1]" = torch.ops.prims.convert_element_type.default(values, torch.bfloat16)
        full: "i64[2*s0 - 1]" = torch.ops.aten.full.default([size], -inf, device = device(type='cpu'))
        true_graph_0 = self.true_graph_0
        cond = torch.ops.higher_order.cond(mask, true_graph_0, true_graph_0, (x,))
        chosen: "f32[s0, 4]" = cond[0]
        return (half, full, chosen, None)

    class true_graph_0(torch.nn.Module):
        def forward(self, x: "f32[s0, 4]"):
            sin: "f32[s0, 4]" = torch.ops.aten.sin.default(x)
            return (sin,)
"""
ODD_JSON = [None, True, -1, 0, 7, 2**70, 1e308, "", "x", "a.b", "prim", [], {}, [[]], {"as_int": 1}, {"as_none": True}]


def cases(count=CASES):
    return (random.Random(seed) for seed in range(count))


def shuffled(pieces, chance):
    """A few pieces dropped, doubled or replaced by others."""
    pieces = list(pieces)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces))
        pieces[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.choices(pieces, k=chance.choice([0, 1, 1, 2]))
    return pieces


def corrupted(data, chance):
    if chance.random() < 0.3:
        return bytes(shuffled(data, chance))
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        data[chance.randrange(len(data))] = chance.choice([0, 1, 0xFF, chance.randrange(256)])
    return bytes(data)


def altered(content, chance):
    """Change one place of a JSON value to something odd, or to what another place holds."""
    places, pending = [], [content]
    while pending:
        held = pending.pop()
        for key in held if isinstance(held, dict) else range(len(held)):
            places.append((held, key))
            if isinstance(held[key], dict | list) and (key != "tensor_values" or chance.random() < 0.2):
                pending.append(held[key])
    held, key = chance.choice(places)
    alike = [other[at] for other, at in places if at == key]
    if chance.random() < 0.2:
        del held[key]
    else:
        held[key] = json.loads(json.dumps(chance.choice(chance.choice([ODD_JSON, alike]))))


def assert_prints_and_reads_back(program):
    assert verify(program) is None
    text = print_graph(program.graph)
    try:
        again = print_graph(load_text(text).graph)
        # A call that fits no schema may come back as one from an older release, with defaults added.
        assert again == text or any(not node.schema and "aten::" in node.kind for node in program.graph.walk())
    except InspectorError as error:
        pytest.fail(f"{error}\n{text}")


@pytest.mark.parametrize("text", [GRAPH, RICH_GRAPH], ids=["plain", "rich"])
def test_ir_text(text):
    load_text(text)
    tokens = re.findall(r"%?[\w.]+(?:::\w+)?|\s+|.", text)
    for chance in cases():
        with contextlib.suppress(InspectorError):
            assert_prints_and_reads_back(load_text("".join(shuffled(tokens, chance))))


def test_pickles():
    opcodes = group(
        tensor((2, 3), (3, 1), 1),
        call("torch._utils._rebuild_parameter", tensor((4,), (2,), kind="Int")),
        call("torch.device", plain("cuda"), plain(0)),
        plain({"a": [1.5, 1j, None], 2: (True, -(2**40))}),
    )
    for chance in cases(CASES * 3):
        archive = Archive(zipped({"data.pkl": corrupted(opcodes + b".", chance), "data/0": bytes(48)}))
        with contextlib.suppress(InspectorError):
            for found in tensors_in(read_pickle(archive, "data.pkl")):
                assert found.array.shape == found.sizes


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zips(method):
    data = zipped({"byteorder": "little", "data.pkl": "pickle", "data/0": bytes(8)}, method=method)
    for chance in cases(CASES * 2):
        with contextlib.suppress(InspectorError):
            archive = Archive(corrupted(data, chance))
            assert all(len(archive.read(name)) < len(data) for name in archive.names)


def test_exported_programs(tmp_path):
    names = [name.removesuffix(".pt2") for name in fixtures("2.13") if name.endswith(".pt2")]
    for chance in cases():
        name, entry = chance.choice(names), chance.choice(["model.json"] * 6 + ["weights_config.json"])
        data = exported(name, lambda content: altered(content, chance), entry)  # noqa: B023
        with contextlib.suppress(InspectorError):
            assert_prints_and_reads_back(opened(tmp_path, data))


def test_numpy_files(tmp_path):
    program, saved = load_text(GRAPH), io.BytesIO()
    np.savez(saved, np.ones((2, 3), np.float32), 2)
    entries = unzipped(saved.getvalue())
    for chance in cases():
        name = chance.choice(list(entries))
        (tmp_path / "in.npz").write_bytes(zipped({**entries, name: corrupted(entries[name], chance)}, ""))
        with contextlib.suppress(InspectorError):
            assert len(choose_inputs(program, None, InputSpec(tmp_path / "in.npz")).values) == 2


def with_every_step(path):
    work = Investigation(Request((path,)))
    work.make_steps(by_default=False)
    print_graph(work.program.graph)


@pytest.mark.parametrize(
    "text", [RICH_LISTING, printed.DYNAMO, printed.log(printed.WRONG)], ids=["listing", "dynamo", "log"]
)
def test_printed_graphs(tmp_path, text):
    tokens = re.findall(r"\w+|\s+|.", text)
    (tmp_path / "a").write_text(text)
    with_every_step(tmp_path / "a")
    for chance in cases():
        (tmp_path / "a").unlink()
        (tmp_path / "a").write_text("".join(shuffled(tokens, chance)))
        with contextlib.suppress(InspectorError):
            with_every_step(tmp_path / "a")


def test_a_recording_of_a_compilation(tmp_path):
    entries = unzipped(example_named("inductor").path.read_bytes())
    for chance in cases():
        content = json.loads(entries["contents.json"])
        altered(content, chance)
        (tmp_path / "a").unlink(missing_ok=True)
        (tmp_path / "a").write_bytes(zipped({**entries, "contents.json": json.dumps(content)}, ""))
        with contextlib.suppress(InspectorError):
            with_every_step(tmp_path / "a")


def test_spreadsheets_sizes_and_pipelines(tmp_path):
    def numbers(text):
        (tmp_path / "a").unlink(missing_ok=True)
        (tmp_path / "a").write_text(text)
        read_numbers(tmp_path / "a")

    readers = {
        'sep=;\nTitle;\n\n;"name";ms\n;a;1.234,5\n;b; -2e3\n# note\n': numbers,
        "Max(1, (2*s0 - 1)//3) + Mod(s1, 4)**2": lambda text: parse_size(text, {}),
        "inline,cse+-dce@3,freeze{max-trips=4}": lambda text: BUILT_IN.require_known(parse_pipeline([text])),
    }
    for text, read in readers.items():
        read(text)
        for chance in cases(CASES * 3):
            with contextlib.suppress(InspectorError):
                read("".join(shuffled(text, chance)))


def test_tensor_subclasses(tmp_path):
    entries = unzipped(Path(__file__).with_name("torchao.pt2").read_bytes())
    nested = [name for name, data in entries.items() if "/weights/" in name and data[:2] == b"PK"]
    assert nested
    for chance in cases():
        inner = unzipped(entries[name := chance.choice(nested)])
        pickled = next(each for each in inner if each.endswith("data.pkl"))
        inner[pickled] = corrupted(inner[pickled], chance)
        with contextlib.suppress(InspectorError):
            print_graph(opened(tmp_path, zipped({**entries, name: zipped(inner, "")}, "")).graph)
