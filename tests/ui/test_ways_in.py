"""The command line, the Python API and the window give one verdict, and save one recording."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import inspector
import inspector.plugin
from inspector.cli.main import main
from inspector.ui.controllers.blame import checked
from inspector.workspace.engine.examples import program_path
from inspector.workspace.engine.request import Request
from tests.formats.test_logs import CLEANED, FIRST, WRONG, dump

FAULTY = "example:views -p dce --fault missing-alias-annotations"
CALLING = dump(
    "Before: ", '%f : Function = prim::Constant[name="helper"]()', "%y : Tensor = prim::CallFunction(%f, %x.1)"
)
CASES = {
    "a model": ("example:conv-bn", "same", None),
    "two files": ("a.py b.py", "different", "b.py"),
    "a log": ("plain.log", "different", "After Peephole"),
    "a log that starts with a call": ("calling.log", "different", "After Peephole"),
    "a recording": ("faulty.recording", "different", "dce"),
    "a recording with a tolerance": ("tolerant.recording", "same", None),
    "a reproducer": ("small.recording", "different", "dce"),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.py").write_text("def f(x):\n    return x * 2\n")
    Path("b.py").write_text("def f(x):\n    return x * 2.001\n")
    Path("plain.log").write_text(FIRST + CLEANED + WRONG)
    Path("calling.log").write_text(CALLING + CLEANED + WRONG)
    for name in ("a", "plain", "calling"):
        np.savez(f"{name}.in.npz", np.linspace(-1, 1, 6, dtype="f"))
    main(f"check {FAULTY} --save faulty.recording".split())
    main(["check", "a.py", "b.py", "--tolerance", "0.01", "--save", "tolerant.recording"])
    main(f"reduce {FAULTY} -o small.recording".split())
    capsys.readouterr()


def by_command(capsys, *arguments):
    main(["check", *arguments, "--json"])
    report = json.loads(capsys.readouterr().out)
    blame = report["first_bad"] or {}
    return report["verdict"], blame.get("pass"), blame.get("step"), report["reason"]


def contents(path):
    data = json.loads(zipfile.ZipFile(path).read("contents.json"))
    return {name: data[name] for name in ("entry", "pipeline", "faults", "settings", "tolerance", "samples", "passes")}


@pytest.mark.parametrize("case", CASES)
def test_all_three_agree(worker_in_process, user, capsys, case):
    names, *expected = CASES[case]
    names = names.split()
    told = by_command(capsys, *names, "--save", "command.recording")
    assert list(told[:2]) == expected

    report = inspector.check(names if len(names) > 1 else names[0])
    assert (report.verdict, report.pass_name, report.step, report.reason) == told
    timeline = inspector.load(names).run(*["freeze"] * (case == "a model"))
    timeline.check()
    timeline.save("script.recording")

    user.window.files.open(Request(tuple(map(program_path, names))))
    user.wait()
    user.press("Ctrl+B")
    user.wait()
    found = checked(user.session).report
    blame = found.first_bad
    assert (str(found.verdict), blame and blame.pass_name, blame and blame.step, found.deciding.reason) == told
    user.window.saving.save_to(Path("window.recording"))
    user.wait(lambda: not user.window.saving.is_writing)

    assert contents("command.recording") == contents("script.recording") == contents("window.recording")
    assert by_command(capsys, "script.recording") == by_command(capsys, "window.recording") == told


def test_passes_that_are_named_replace_saved_steps(capsys):
    assert by_command(capsys, "faulty.recording", "-p", "dce")[0] == "same"
    assert inspector.check("faulty.recording", passes="dce").verdict == "same"
    assert inspector.load("faulty.recording").run("cse").check().verdict == "different"


def test_passes_added_to_a_log_are_checked_from_the_dump_that_runs():
    Path("calling.log").write_text(CALLING + CLEANED)

    @inspector.plugin.rewrite("aten::relu")
    def spoil(node, edit):
        edit.replace(node, node.inputs[0])
        return inspector.plugin.Applied("Wrong.")

    assert inspector.check("calling.log")
    assert inspector.check("calling.log", passes=spoil).pass_name == "spoil"


@pytest.mark.parametrize("command", ["check a.py --save a.py", "reduce a.py -p dce -o a.py"])
def test_no_way_in_saves_over_the_model(capsys, command):
    assert main(command.split()) == 2 and "would be lost" in capsys.readouterr().err
    with pytest.raises(inspector.InspectorError, match="would be lost"):
        inspector.load("a.py").save("a.py")
