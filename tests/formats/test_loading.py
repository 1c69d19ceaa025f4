import gc
import gzip
import html
import io
import json
import pickle

import numpy as np
import pytest

from inspector.errors import InspectorError, TextError
from inspector.formats.loading import load, load_text
from inspector.ir.printer import print_graph
from tests.formats.making import GRAPH, call, exported, named, opened, plain, refusal, tensor, torch_saved, zipped

SOURCE = "import torch\n\ndef f(x, n: int):\n    # façade\n    return torch.relu(x) * n\n"


def prefixed(prefix, text=GRAPH):
    return "".join(f"{prefix.format(number)}{line}\n" for number, line in enumerate(text.splitlines(), 8))


PASTED = {
    "crlf": GRAPH.replace("\n", "\r\n"),
    "cr": GRAPH.replace("\n", "\r"),
    "tabs": GRAPH.replace("  ", "\t"),
    "no-break spaces": GRAPH.replace(" ", "\xa0"),
    "curly quotes": GRAPH.replace('"floor"', "“floor”").replace("-1.5", "−1.5").replace("->", "→"),
    "colours": GRAPH.replace("aten::div", "\x1b[1;32maten::div\x1b[0m").replace("\n", "\x1b[K\n"),
    "markdown": f"See:\n```python\ndef f(x):\n    return (x)\n```\n```\n{GRAPH}```\nIs that right?\n",
    "quoted": prefixed("> > "),
    "commented": prefixed("# "),
    "file check": GRAPH.replace("  %3 :", "  # CHECK: return (%x)\n  %3 :"),
    "diff": prefixed("+"),
    "pytest": prefixed("E       "),
    "numbered": prefixed("{:4} | "),
    "jit log": prefixed("[DUMP dead_code_elimination.cpp:042] ", f"After EliminateDeadCode{GRAPH}"),
    "timestamps": prefixed("2025-01-31T10:00:{:02}.5Z [rank0]: "),
    "first line only": f"INFO:root:graph is {GRAPH}INFO:root:done\n",
    "session": f">>> print(f.graph)\n{GRAPH}\n>>> ",
    "python string": f'text = """{GRAPH}"""\n',
    "repr": repr(GRAPH),
    "json": json.dumps({"level": "info", "message": GRAPH}),
    "html": f"<pre>{html.escape(GRAPH)}</pre>",
    "wrapped": GRAPH.replace(", %3, ", ",\n%3, "),
}


@pytest.mark.parametrize("form", PASTED)
def test_pasted_text_gives_the_same_graph(form):
    assert print_graph(load_text(PASTED[form]).graph, locations=True) == GRAPH


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_in_any_usual_encoding(encoding, tmp_path):
    text = GRAPH.replace("model.py", "modèle.py")
    assert print_graph(opened(tmp_path, text.encode(encoding)).graph, locations=True) == text


def test_what_a_string_holds_is_left_alone():
    program = load_text(GRAPH.replace("floor", "“a”\xa0−"))
    assert program.graph.block.nodes[2].output.constant == "“a”\xa0−"


def test_a_mistake_is_placed_in_the_file_as_it_is(tmp_path):
    text = "Title\r\n\r\n" + prefixed("> ", GRAPH.replace("(%x.11, %3", "(%ghost, %3"))
    assert refusal(tmp_path, text.encode("utf-16")) == "line 10, column 33: %ghost is not defined here"
    with pytest.raises(TextError) as raised:
        load_text(text)
    assert (raised.value.line, raised.value.column) == (10, 33)


def test_one_of_several_graphs_is_chosen_by_number():
    second = GRAPH.replace("-1.5", "2.5")
    log = prefixed("[DUMP a.cpp:001] ") + prefixed("[DUMP b.cpp:002] ", second)
    assert "2 graphs" in load_text(log).notices[0]
    assert print_graph(load_text(log, entry="2").graph, locations=True) == second
    with pytest.raises(InspectorError, match="a number from 1 to 2"):
        load_text(log, entry="3")


@pytest.mark.parametrize(
    "data",
    [
        SOURCE.encode("utf-16"),
        SOURCE.replace("\n", "\r\n").encode("cp1252"),
        SOURCE.replace("    ", "\xa0 \xa0 ").encode(),
        prefixed("    ", SOURCE).encode(),
        prefixed("> ", SOURCE).encode(),
        f"Run it:\n```sh\npython f.py\n```\n```python\n{SOURCE}```\nThanks".encode(),
        b">>> def f(x, n: int):\n...     return torch.relu(x) * n\n... \n>>> f\n<function f>\n",
        f'"""It prints graph(%x : Tensor)."""\n{SOURCE}'.encode(),
    ],
    ids=range(8),
)
def test_source_as_it_comes(data, tmp_path):
    assert print_graph(opened(tmp_path, data).graph) == print_graph(load_text(SOURCE).graph)


def saved_by_numpy(save):
    data = io.BytesIO()
    save(data, np.zeros(2))
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (exported("convnet")[:900], "truncated"),
        (torch_saved(b"}" + plain("weight") + tensor((2,), (1,)) + b"s"), "state dict"),
        (torch_saved(named("torch.nn.modules.linear.Linear") + plain("_modules")), "pickled nn.Module"),
        (torch_saved(call("argparse.Namespace")), "argparse.Namespace"),
        (torch_saved(tensor((2,), (1,))), "--inputs"),
        (torch_saved(named("__torch__.Net")), "its code is missing"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "legacy format"),
        (pickle.dumps({}), "plain Python pickle"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "ONNX"),
        (b'\x10\0\0\0\0\0\0\0{"weight": null}', "safetensors"),
        (saved_by_numpy(np.savez), ".npz"),
        (saved_by_numpy(np.save), ".npy"),
        (gzip.compress(GRAPH.encode()), "unpack it"),
        (zipped({"README": "", "net.pt": ""}), "unpack it and open net.pt"),
        (zipped({"archive_format": "pt2", "data/aotinductor/model/a.so": ""}), "AOTInductor"),
        (b"<!DOCTYPE html><title>Not found</title>", "web page"),
        (b"graph():\n    %x : [num_users=1] = placeholder[target=x]\n", "FX graph"),
        (b"Dear all,", "neither a graph"),
        (bytes(range(256)), "unknown format"),
        (GRAPH.encode()[:200], "line 6"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_program_is_told_apart(data, words, tmp_path):
    assert words in refusal(tmp_path, data)
    assert gc.isenabled()


def test_a_missing_file_and_a_directory(tmp_path):
    with pytest.raises(InspectorError, match=r"gone\.pt: there is no such file"):
        load(tmp_path / "gone.pt")
    with pytest.raises(InspectorError, match="is a directory"):
        load(tmp_path)
