"""What was written against a release, or saved by it, keeps working. Mend the product, and never the kept files."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import inspector
from inspector.formats.loading import load_with_history
from inspector.workspace.lessons.reading import find_lesson
from inspector.workspace.recordings.findings import restored
from tests.released.promises import flags, json_keys, printed, story, verdict

KEPT = Path(__file__).with_name("cc81325")
PROMISED = json.loads((KEPT / "promises.json").read_text())
SIGNATURES = {
    "show": "model inputs passes * capture calls",
    "check": "model inputs passes * capture calls hunt tolerance",
    "assert_preserves": "model inputs passes * capture calls hunt tolerance save_to",
    "load": "model inputs * entry capture calls",
    "Recorder": "model inputs * capture calls",
    "Recorder.record": "self model name *",
    "Timeline.check": "self * hunt tolerance",
    "Timeline.save": "self path *",
    "Timeline.show": "self *",
}


@pytest.fixture(autouse=True)
def among_the_kept_files(monkeypatch):
    monkeypatch.chdir(KEPT)


@pytest.mark.parametrize("file", PROMISED["recordings"])
def test_a_recording_opens_whole_and_is_judged_as_it_was(file):
    assert {**story(file), "verdict": verdict(file)} == PROMISED["recordings"][file]


@pytest.mark.parametrize("file", sorted(PROMISED["recordings"].keys() - {"reproducer.recording"}))
def test_a_recording_brings_its_results(file):
    saved = load_with_history(Path(file))
    assert len(restored(saved.results)) == len(saved.results) == 3


@pytest.mark.parametrize("command", PROMISED["json"])
def test_no_json_key_is_lost(command):
    assert set(PROMISED["json"][command]) <= set(json_keys(command))


@pytest.mark.parametrize("command", PROMISED["flags"])
def test_no_flag_is_lost(command):
    assert set(PROMISED["flags"][command]) <= set(flags(command))


def test_no_pass_pipeline_or_fault_is_lost():
    assert set(PROMISED["names"]) <= set(printed("list").split())


def test_the_spellings_of_a_pipeline():
    assert printed("opt example:wasteful -p inline,constant-propagation@1,dce").count("aten::sqrt") == 2
    assert printed("opt example:wasteful -p inline,constant-propagation+constant-pooling+cse").count("aten::sqrt") == 1


def test_a_plugin_that_uses_every_member(tmp_path):
    def run(*arguments):
        given = "program.py", "--inputs", "program.npz", "-p", "tidy", "--plugin", "plugin.py"
        return subprocess.run(
            [sys.executable, "-P", "-m", "inspector", *arguments, *given], capture_output=True, text=True
        )

    done = run("opt")
    assert (done.stdout, done.stderr) == (PROMISED["recordings"]["plugin.recording"]["after"], "")
    assert run("check").stdout.startswith("same")
    assert run("render", "--overlay", "readers", "-o", tmp_path / "a.svg").returncode == 0


def test_a_lesson(tmp_path):
    assert len(find_lesson("lesson.toml").stops) == Path("lesson.toml").read_text().count("[[stops]]")
    command = [sys.executable, "-P", "-m", "inspector", "--lesson", "lesson.toml", "--screenshot", tmp_path / "a.png"]
    assert subprocess.run(command, timeout=300).returncode == 0


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_arguments_of_a_call(name):
    function = inspector
    for part in name.split("."):
        function = getattr(function, part)
    by_place, by_name = (part.split() for part in SIGNATURES[name].split("*"))
    parameters = inspect.signature(function).parameters
    assert list(parameters)[: len(by_place)] == by_place
    inspect.signature(function).bind(*by_place, **dict.fromkeys(by_name))


def test_the_calls(tmp_path):
    x = np.ones((2, 3), np.float32)
    timeline = inspector.load("program.py", {"x": x, "flag": True}, entry="forward", calls=2)
    assert isinstance(timeline, inspector.Timeline) and timeline.run("inline", ["cse,dce"]) is timeline
    assert str(timeline).startswith("graph(") and "<svg" in timeline._repr_svg_()
    report = timeline.check(hunt=True, tolerance=1e-3)
    assert isinstance(report, inspector.Report) and report and str(report).startswith(f"same: {report.reason}")
    assert (report.verdict, report.step, report.pass_name) == ("same", None, None)
    timeline.save(tmp_path / "saved.recording")
    assert inspector.check(tmp_path / "saved.recording") and inspector.check("program.py", (x, False), "optimize")
    report = inspector.check("faulty.recording")
    assert not report and (report.verdict, report.pass_name) == ("different", "dce") and report.step
    with pytest.warns(UserWarning, match="changed nothing"):
        inspector.assert_preserves("program.py", (x, True), "remove-dropout", save_to=tmp_path / "unused")
    with pytest.raises(inspector.InspectorError):
        inspector.load("missing.pt")
