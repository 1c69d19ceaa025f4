import json
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from inspector.cli.main import main
from inspector.formats.loading import load_with_history
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal
from tests.cli.test_check import FAULTY, VIEW_WRITE, report
from tests.debug.programs import function, noise
from tests.formats.recording.everything import everything

HOSTILE = '"><script>alert(1)</script><img src=//x onerror=1>&amp;</style></title>'


def said(capsys, *arguments, status=0):
    assert main([*map(str, arguments)]) == status
    return capsys.readouterr()


@pytest.fixture
def saved(capsys, source, tmp_path):
    said(capsys, "check", source(VIEW_WRITE), *FAULTY, "--save", tmp_path / "saved", status=1)
    return tmp_path / "saved"


@pytest.mark.parametrize("step", [[], ["--step", "0"], ["--step", "1"]])
def test_every_command_sees_the_saved_steps(capsys, saved, tmp_path, step):
    def outcomes(*opened):
        said(capsys, "run", *opened, *step, "-o", tmp_path / "out.npz")
        said(capsys, "render", *opened, *step, "-o", tmp_path / "out.json")
        printed = [said(capsys, command, *opened, *step).out for command in ("opt", "analyze")]
        return printed, np.load(tmp_path / "out.npz")["output_0"].tolist(), (tmp_path / "out.json").read_text()

    assert outcomes(saved) == outcomes(tmp_path / "program.py", *FAULTY, "--devices", "cpu", "--dtypes", "float32")


def test_other_passes_start_from_the_program_as_loaded_and_a_skip_runs_the_recipe(capsys, saved):
    blame = report(capsys, str(saved), status=1)["first_bad"]
    assert (blame["stage"], blame["pass"]) == (0, "dce")
    assert report(capsys, str(saved), "-p", "dce", status=0)["verdict"] == "same"
    assert report(capsys, str(saved), "--skip", str(blame["step"]), status=0)["verdict"] == "same"
    assert load_with_history(saved).view["position"] == blame["step"]


def test_stages_keep_their_numbers_and_hunted_inputs_are_kept(capsys, source, tmp_path):
    good, bad = source("def f(x):\n    return x.abs()", "a.py"), source("def f(x):\n    return x * 1", "b.py")
    np.savez(tmp_path / "in.npz", np.ones(3, np.float32))
    given = "--inputs", tmp_path / "in.npz", "--hunt", "--save", tmp_path / "saved"
    said(capsys, "check", good, good, bad, *given, status=1)
    assert report(capsys, str(tmp_path / "saved"), status=1)["first_bad"]["stage"] == 2
    assert report(capsys, str(tmp_path / "saved"), "--skip", "1", status=0)["verdict"] == "same"
    assert "other faults" in said(capsys, "check", tmp_path / "saved", "--fault", "fp16-cast", status=2).err


def recipe_alone(path, *pipeline):
    program = function(VIEW_WRITE.partition("\n    ")[2].replace("\n    ", "\n").strip())
    program.samples = [noise(2, 3)]
    write_recording(Recording(Journal(program), Recipe(pipeline, frozenset({"missing-alias-annotations"}))), path)
    return path


def test_a_recipe_without_steps_runs_with_its_faults(capsys, tmp_path):
    assert "mul_" not in said(capsys, "opt", recipe_alone(tmp_path / "r", "dce")).out


@pytest.mark.parametrize("name", ["torch:dce", "dce+torch:dce", "mine"])
def test_a_file_cannot_ask_for_torch_or_a_plugin(capsys, tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "torch", None)
    out, notices = said(capsys, "opt", recipe_alone(tmp_path / "r", name))
    assert "mul_" in out and "only if you name it" in notices


def test_a_recording_can_be_saved_over_and_a_model_cannot(capsys, saved, tmp_path):
    before = said(capsys, "opt", saved, "--save", saved).out
    assert said(capsys, "opt", saved).out == before
    model = tmp_path / "program.py"
    for command, flag in (("opt", "--save"), ("check", "--report")):
        assert "would be lost" in said(capsys, command, model, *FAULTY, flag, model, status=2).err
    assert VIEW_WRITE in model.read_text()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not [name for name, _ in attributes if name.startswith("on")]
        self.addresses += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_tells_the_whole_story_and_needs_nothing_else(capsys, source, tmp_path):
    said(capsys, "check", source(VIEW_WRITE), *FAULTY, "--report", tmp_path / "r.html", status=1)
    page = Page(tmp_path / "r.html")
    wanted = (
        "✗ different",
        "first bad step: ",
        "aten::mul_(",
        "inspector/passes/dce.py:",
        "def ",
        "output 0",
        "Inputs: x",
    )
    assert not [part for part in (*wanted, "first to diverge is aten::sin") if part not in page.text]
    assert len(page.addresses) == 2 and all(each.startswith("data:image/png;") for each in page.addresses)
    assert str(tmp_path) not in page.text and not re.search(r"url\(|@import", page.text)


def test_a_good_program_has_a_report_too(capsys, tmp_path):
    said(capsys, "check", "example:mlp", "--report", tmp_path / "r.html")
    assert "✓ same" in (text := Page(tmp_path / "r.html").text) and "bad step" not in text


def test_all_text_in_a_report_stays_text(capsys, tmp_path):
    recording = everything()
    journal = recording.journal
    journal.passes[1].name, journal.passes[2].name = f"{HOSTILE} idle", HOSTILE
    fields = dict.fromkeys(("rule", "title", "reason", "formula"), HOSTILE)
    journal.steps[1] = replace(journal.steps[1], rule_source=SourceLocation("<b>.py", 1), **fields)
    recording.recipe = replace(recording.recipe, pipeline=(HOSTILE,))
    recording.rules["<b>.py"] = f"def rule():\n    return '{HOSTILE}'\n"
    write_recording(recording, path := tmp_path / "<script>")
    said(capsys, "check", path, "--report", tmp_path / "r.html", status=1)
    page = Page(tmp_path / "r.html")
    assert page.text.count(HOSTILE) == 9 and not page.tags & {"script", "b"} and len(page.addresses) == 2


def test_names_in_the_program_stay_text(capsys, source, tmp_path):
    files = [source(f"def f(x):\n    return {{{HOSTILE!r}: {x}}}", f"{len(x)}.py") for x in ("x", "-x")]
    printed = said(capsys, "check", *files, "--shapes", "3", "--json", "--report", tmp_path / "r.html", status=1)
    page = Page(tmp_path / "r.html")
    assert json.loads(printed.out) and f"output {HOSTILE}" in page.text and "script" not in page.tags
