"""The logs here are written for the tests, in PyTorch's format. tests/oracle/bridge/test_logs.py reads real ones."""

import json

import pytest

from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.formats.logs import read_log


def dump(title, *body, parameter="x.1", line=100):
    lines = [title, f"graph(%{parameter} : Tensor):", *(f"  {text}" for text in body), "  return (%y)"]
    return "".join(f"[DUMP dead_code_elimination.cpp:{line:03}] {text}\n" for text in lines)


FIRST = dump("Before: ", "%dead : Tensor = aten::neg(%x.1)", "%y : Tensor = aten::relu(%x.1)")
CLEANED = dump("After EliminateDeadCode, before Peephole: ", "%y : Tensor = aten::relu(%x.1)")
WRONG = dump("After Peephole: ", "%y : Tensor = aten::abs(%x.1)", line=7)
OTHER = dump("After Inlining: ", "%y : Tensor = aten::tanh(%input.1)", parameter="input.1")


def test_noise_other_graphs_and_a_cut_off_end_are_left_out():
    noisy = CLEANED.replace("Tensor):\n", "Tensor):\nepoch 3: loss 0.25\n[UPDATE peephole.cpp:012] Removed a node\n")
    log = read_log(f"warming up\n{FIRST}{OTHER}{noisy}{WRONG[:-30]}")
    assert [each.title for each in log.dumps] == ["Before", "After EliminateDeadCode"]
    assert [node.kind for node in log.dumps[1].program().graph.walk()] == ["aten::relu"]
    assert "1 other graph" in log.program.notices[0] and "cut off: 1 dump" in log.program.notices[1]


def test_an_entry_follows_another_graph():
    text = FIRST + OTHER + CLEANED
    assert [node.kind for node in read_log(text, "2").program.graph.walk()] == ["aten::tanh"]
    with pytest.raises(InspectorError, match="from 1 to 3"):
        read_log(text, "9")


def test_the_dump_that_changed_the_result_is_blamed(tmp_path, capsys):
    (path := tmp_path / "jit.log").write_text(FIRST + CLEANED + dump("After Garbling", "%y : ???") + WRONG)
    assert main(["check", str(path), "--shapes", "3x4", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_bad"]["pass"] == "After Peephole"
    assert main(["opt", str(path), "--explain"]) == 0
    assert "It cannot be read: line 12" in capsys.readouterr().out
