"""Unusual but sound files open, and those over a limit are refused before the work is done."""

import zipfile

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.formats.loading import load, load_text
from inspector.formats.numbers import read_numbers
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.runtime.running import run

METHOD = "graph(%self : __torch__.Net,\n      %x : Tensor):\n  %y : Tensor = aten::relu(%x)\n  return (%y)\n"


@pytest.mark.parametrize("flags", ["--shapes 3", "--shapes ?,3", "--inputs in.npy --devices cuda"])
def test_an_unused_self_needs_no_input(tmp_path, monkeypatch, capsys, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text(METHOD)
    np.save("in.npy", np.ones(3, "f"))
    assert main(["check", "a.txt", *flags.split(), "--hunt", "--save", "a.recording"]) == 0
    assert "Inputs: x: float32 3" in capsys.readouterr().out
    assert inspector.check("a.recording") and inspector.check("a.txt", np.ones(2, "f"))


@pytest.mark.parametrize("form", ["elif n == {0}:\n        y = x + {0}", "if n == {0}:\n        return x + {0}"])
def test_a_long_chain_of_cases(tmp_path, form):
    cases = "".join(f"    {form.format(n)}\n" for n in range(1, 200))
    (tmp_path / "a.py").write_text(
        f"def f(x, n: int):\n    y = -x\n    if n == 0:\n        y = x\n{cases}    return y\n"
    )
    program = load_text(print_graph(load(tmp_path / "a.py").graph))
    x = Tensor.of(np.ones(1, "f"))
    assert [run(program, [x, n]).last.results[0].array.item() for n in (0, 199, 200)] == [1, 200, -1]


def test_too_many_nodes_are_refused_without_being_expanded():
    doubling = "".join(f"def f{n + 1}(x):\n    return f{n}(f{n}(x))\n" for n in range(40))
    with pytest.raises(InspectorError, match="over the limit of 2,000,000 nodes"):
        load_text(f"def f0(x):\n    return x + 1\n{doubling}")


@pytest.mark.parametrize(
    "loops",
    ["for i in range(n * n):", "for i in range(n):\n        for j in range(n):", "while True:"],
    ids=["one", "nested", "endless"],
)
def test_too_many_trips_are_refused_before_the_first(loops):
    program, seen = load_text(f"def f(x, n: int):\n    {loops}\n            x = x + 1\n    return x\n"), []
    with pytest.raises(InspectorError, match="over the limit of 1,000,000"):
        run(program, [Tensor.of(np.ones(1, "f")), 1001], hooks=[lambda site, node, *_: seen.append(node.kind)])
    assert "aten::add" not in seen


def test_a_loop_that_may_break_is_run():
    text = "def f(n: int):\n    for i in range(n):\n        if i == 3:\n            return i\n    return 0\n"
    assert run(load_text(text), [10**12]).last.results[0] == 3


def test_a_recording_with_a_changed_weight_opens_but_gives_no_verdict(tmp_path, capsys):
    path = tmp_path / "a.recording"
    inspector.load("example:mlp").run("freeze").save(path)
    with zipfile.ZipFile(path) as archive:
        weight = archive.read(max(archive.infolist(), key=lambda entry: entry.compress_size * ("/" in entry.filename)))
    path.write_bytes(path.read_bytes().replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    assert load(path).root is not None
    assert main(["check", str(path)]) == 2 and "does not match its digest" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "name;ms\n0.10;1234,5\nb;0,25\n",
        "name;ms\n0.10;1.234,5\nb;0,25\n",
        'name,ms\n0.10,"1,234.5"\nb,.25\n',
        'name,ms\n0.10,"1234,5"\nb,"0,25"\n',
        "name\tms\n0.10\t1 234,5\nb\t2,5e-1\n",
        "sep=;\nname;ms\n0.10;1234.5\nb;0.25\n",
        "Timings, in ms, of run 3\n\nname;ms\n0.10;1234,5\nb;0,25\nEnd of report\n",
        "Timings, in ms\n\nname,ms\nc,\n0.10,1234.5\nb,0.25\n",
        ",ms\n0.10,1234.5\nb,0.25\n",
        "Timings,\n,\nname,ms\n0.10,1234.5\n,\nb,0.25\n",
        ",,\n, name , ms \n, 0.10 , 1234.5\n, b , 0.25\n",
        '{" 0.10 ": {"ms ": 1234.5}, "b": {"ms": 0.25}}',
    ],
)
def test_numbers_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "a").write_text(text)
    assert read_numbers(tmp_path / "a", "ms").by_key == {"0.10": 1234.5, "b": 0.25}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;ms\na;1,234\nb;2\n", "1,234 may be a fraction or thousands"),
        ("name;ms\na;1,5\nb;2.5\n", "2.5 has a decimal point and 1,5 a decimal comma"),
        ("name,ms\na,n/a\nb,2\n", "'n/a', given for a, is not a number"),
        ("name,ms\na,1,5\nb,2\n", "the row of a has more cells"),
    ],
)
def test_numbers_that_could_mean_two_things_are_refused(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InspectorError, match=message):
        read_numbers(tmp_path / "a")
