"""Version 1 must open for ever. If a test here fails, mend the tables of the format and not the kept file."""

import dataclasses
import inspect
import json
import zipfile
from pathlib import Path

import pytest

from inspector.debug.check import check
from inspector.formats.loading import load_with_history
from inspector.formats.recording.file import write_recording
from inspector.formats.recording.vocabulary import VOCABULARY, Record
from inspector.ir import edits
from inspector.ir.journal import Status
from inspector.runtime.running import run
from inspector.workspace.recordings.findings import FINDINGS, restored, worth_keeping
from inspector.workspace.recordings.view import View
from tests.formats.recording.everything import RULE, VIEW, everything

KEPT = Path(__file__).with_name("version-1.recording")
KINDS = [*VOCABULARY.by_name.values(), *FINDINGS.by_name.values()]
ADDED_SINCE = {"real-run", "local-error"}
"""The names of kinds that came after the kept file."""


def contents(path):
    return zipfile.ZipFile(path).read("contents.json").decode()


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_format_has_all_of_each_class(kind):
    if not isinstance(kind, Record):
        assert set(kind.members.values()) == set(kind.class_)
    elif dataclasses.is_dataclass(kind.class_):
        # An executor is live code, which a recording must never hold.
        stored = [field.name for field in dataclasses.fields(kind.class_) if field.name != "executor"]
        assert sorted(kind.fields) == sorted(stored)
    else:
        assert sorted(kind.fields) == sorted(kind.class_._fields)


def test_the_format_has_every_edit():
    classes = [each for _, each in inspect.getmembers(edits, inspect.isclass) if issubclass(each, edits.Edit)]
    assert {each for each in classes if not inspect.isabstract(each)} <= VOCABULARY.by_class.keys()


def test_the_kept_file_has_every_kind():
    text = contents(KEPT)
    assert {kind.name for kind in KINDS if f'{{"{kind.name}":' not in text and f'["{kind.name}",' not in text} == (
        ADDED_SINCE
    )
    basics = "row list dict set object storage array type float complex"
    assert all(f'{{"{kind}":' in text for kind in basics.split())


def test_it_means_what_it_meant(tmp_path):
    """Each value must land in the field that it was written from, whatever that is called by now."""
    opened = load_with_history(KEPT)
    opened.results, opened.view = worth_keeping(restored(opened.results)), View.from_json(opened.view).to_json()
    write_recording(opened, tmp_path / "opened")
    write_recording(everything(), tmp_path / "built")
    assert json.loads(contents(tmp_path / "opened")) == json.loads(contents(tmp_path / "built"))


def test_its_packed_weights_run_and_its_bug_is_found():
    journal = load_with_history(KEPT).journal
    program = journal.program
    # 1.5 * [1, 2], times [[1, 3], [2, 4]], times [1, 2], plus [1, -1].
    assert run(program, program.samples).last.results[0].array.tolist() == [[[[8.5, 32.0]]]]
    blame = check(journal, program.samples).first_bad
    assert (blame.stage, blame.pass_name, blame.step) == (2, "mine", 2)


def test_its_steps_results_and_view_are_there():
    saved = load_with_history(KEPT)
    statuses = [step.status for step in saved.journal.steps]
    assert statuses == [Status.APPLIED, Status.APPLIED, Status.SKIPPED, Status.FAILED]
    assert saved.journal.passes[0].refusals[0].reason == "Shared."
    assert saved.rules == {"my_pass.py": RULE} and View.from_json(saved.view) == VIEW
    results = restored(saved.results)
    assert results["blame"].report.first_bad.step == results["comparison"].comparison.position == 2
    assert len(results["points"]) == 4


@pytest.mark.parametrize("junk", [None, 3, "x", [], [[]], {"depth": []}, [1e999, 0, 1]])
def test_a_view_that_makes_no_sense_is_left_out(junk):
    view = View.from_json(dict.fromkeys(VIEW.to_json(), junk))
    assert (view.camera, view.folding, view.pins) == (None, None, []) and View.from_json(junk) == View()


def test_a_renamed_class_with_reordered_fields_reads_the_same_values():
    @dataclasses.dataclass
    class Spot:
        row: int
        path: str
        offset: int
        added_later: bool = True

    assert Record("location", Spot, "path row offset added_later").build(["a.py", 3, 1]) == Spot(3, "a.py", 1)
