import shutil
from dataclasses import replace
from functools import partial

import pytest

import inspector
from inspector.debug.check import CheckOptions
from inspector.debug.verdicts import Verdict
from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec
from inspector.ir.printer import print_graph
from inspector.workspace.engine.examples import EXAMPLES, example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import steps
from inspector.workspace.jobs.checking import compare_at, find_bad_step
from inspector.workspace.jobs.messages import Done, Order, Recorded
from inspector.workspace.overlays.annotations import annotate
from inspector.workspace.worker.main import carry_out
from inspector.workspace.worker.transport import Wire, take_frame


def ignore(message):
    pass


def text_at(work, position):
    work.seek(position)
    return print_graph(work.program.graph)


@pytest.mark.parametrize(
    "example", [example for example in EXAMPLES if example.pipeline], ids=lambda example: example.name
)
def test_every_example_has_steps_and_keeps_its_results(example):
    work = Investigation(Request((example.path,), passes=(example.pipeline,)))
    steps.record(work, ignore)
    compared = compare_at(work, ignore)
    assert compared.comparison.position == len(work.journal.steps) > 0
    assert compared.comparison.verdict is Verdict.SAME
    assert f"{example.name}.in.npz" in compared.coverage.inputs[0]


def test_the_classifier_tells_its_four_samples_apart(work):
    scores = compare_at(work, ignore).comparison.pairs[0].optimized
    assert scores.array.argmax(1).tolist() == [0, 1, 2, 3]


def test_streamed_steps_give_the_same_graph_at_every_position(request_, tmp_path):
    worker, window = Investigation(request_), Investigation(request_)
    sender, receiver = Wire(worker.program, tmp_path), Wire(window.program, tmp_path)

    def deliver(message):
        message = receiver.unpack(take_frame(bytearray(sender.pack(message))))
        if isinstance(message, Recorded):
            window.take(message.events)

    steps.record(worker, deliver)
    assert window.journal.position == 0
    assert window.journal.passes == worker.journal.passes
    for position in range(len(worker.journal.steps) + 1):
        assert text_at(window, position) == text_at(worker, position)


def test_a_new_worker_catches_up_without_running_a_pass(work, request_):
    fresh = Investigation(request_)
    steps.catch_up(fresh, ignore, list(work.events()))
    assert fresh.journal.passes == work.journal.passes
    assert fresh.program.next_id > max(fresh.program.values)
    assert compare_at(fresh, ignore).comparison.max_error == compare_at(work, ignore).comparison.max_error


def test_recording_again_gives_the_same_ids(work):
    end = len(work.journal.steps)
    first = text_at(work, end)
    steps.record(work, ignore)
    assert text_at(work, end) == first


def test_edges_are_labelled_through_calls_and_follow_the_inputs(work):
    def shapes():
        return {label.text for label in annotate(work, ignore, 0).labels.values()}

    assert {"4x8x24x24", "4x16x12x12", "4x4"} <= shapes()
    work.request = replace(work.request, inputs=InputSpec(shapes=((2, 1, 10, 10),)))
    assert {"2x8x10x10", "2x16x5x5", "2x4"} <= shapes()


def test_the_bad_step_of_a_fault_is_found():
    path, faults = example_named("views").path, frozenset({"missing-alias-annotations"})
    work = Investigation(Request((path,), passes=("optimize",), faults=faults))
    steps.record(work, ignore)
    blame = find_bad_step(work, ignore, CheckOptions()).report.first_bad
    assert blame.pass_name == "dce" and "add_" in work.journal.step(blame.step).title


def test_only_an_unexpected_failure_comes_with_a_traceback(work):
    def outcome(job, **changes):
        sent = []
        carry_out(work, Order(replace(work.request, **changes), job), sent.append)
        return sent[-1]

    assert isinstance(outcome(steps.describe_inputs), Done)
    assert "Traceback" in outcome(partial(annotate, position=-1)).details
    mistake = outcome(compare_at, inputs=InputSpec(shapes=((1, 5, 8, 8),)))
    assert "raises on these inputs" in mistake.message and mistake.site and not mistake.details


def test_saving_over_the_file_leaves_the_open_weights_alone(request_, tmp_path):
    path, folder = tmp_path / "model.pt", tmp_path / "scratch"
    folder.mkdir()
    shutil.copy(request_.files[0], path)
    weight = Investigation.open(Request((path,)), folder).program.root.slots["head"].slots["weight"]
    before = weight.array.tolist()
    path.write_bytes(bytes(path.stat().st_size))
    assert weight.array.tolist() == before
    with pytest.raises(InspectorError, match=f"^{path}: "):
        Investigation.open(Request((path,)), folder)


def test_the_recorded_compilation_is_blamed_without_torch():
    report = inspector.check("example:inductor")
    assert (report.verdict, report.pass_name) == ("different", "pass_pattern_2")
    assert "The rule is addmm" in str(report) and "in layers.2 at streaming.py:18" in str(report)
