"""What the overlays say, and whether explanations mark what their words name."""

import re

import pytest

from inspector.layout.diagram import Diagram
from inspector.layout.folding import Folding
from inspector.workspace.jobs.explaining import VALUE_NAME, explain
from inspector.workspace.overlays.annotations import annotate
from tests.graph_programs import SCRATCH, SCRATCH_INPUTS, TRAVEL, TRAVEL_INPUTS, investigated, named


def overlay_at(work, position, anchor=None):
    return annotate(work, lambda message: None, position, anchor).overlay


def stepping(folder, **fields):
    return investigated(folder, TRAVEL, passes=("propagate-device",), inputs=TRAVEL_INPUTS, overlay="device", **fields)


def titled(work, words):
    return next(number for number, step in enumerate(work.journal.steps, 1) if words in step.title)


@pytest.mark.parametrize("faults", [(), ("single-loop-sweep",)])
def test_each_step_of_propagation_colours_what_its_title_says_and_nothing_that_is_still_to_come(tmp_path, faults):
    work = stepping(tmp_path, faults=frozenset(faults))
    assert not overlay_at(work, 0).marks
    said = {(value.id,): "cpu" for value in work.program.arguments[:3]}
    for number, step in enumerate(work.journal.steps[:-1], 1):
        for value in work.program.nodes[step.subject].outputs:
            if found := re.search(rf"{re.escape(repr(value))} ([^,]+)", step.title):
                said[value.id,] = found[1].replace(" or ", " | ").replace(" against ", " ≠ ")
        overlay = overlay_at(work, number)
        assert {site: mark.badge for site, mark in overlay.marks.items()} == said, step.title
        assert any(mark.hollow for mark in overlay.marks.values()) == step.provisional
        assert overlay.dimmed and {work.program.values[site[-1]].node.id for site in overlay.at_work} == {step.subject}


def test_the_last_step_of_propagation_shows_what_the_analysis_does(tmp_path):
    work, plain = (
        stepping(tmp_path),
        investigated(tmp_path, TRAVEL, passes=("dce",), inputs=TRAVEL_INPUTS, overlay="device"),
    )
    last = overlay_at(work, len(work.journal.steps))
    assert last.marks == overlay_at(plain, 0).marks and not last.dimmed


def test_a_step_that_is_left_out_colours_nothing(tmp_path):
    work = stepping(tmp_path, skip=frozenset({2}))
    assert named(work.program, "start")[0] not in overlay_at(work, 4).marks


def test_the_node_at_work_has_its_operands_and_a_merge_its_back_edge(tmp_path):
    work = stepping(tmp_path)
    conflict = overlay_at(work, titled(work, "sub"))
    assert [work.program.values[site[-1]].base_name for site in conflict.deciding] == ["moved", "shift"]
    first, second = (overlay_at(work, titled(work, f"sweep {number} · loop merge")) for number in (1, 2))
    assert not first.back_flags and len(first.deciding) == 2
    (carried,) = second.at_work
    assert second.back_flags == {carried: "↑ cuda"} and carried in named(work.program, "total")
    assert list(second.captions.values()) == ["sweep 2"]


def test_the_selection_says_of_a_device_what_the_graph_does(tmp_path):
    work = stepping(tmp_path)
    position = titled(work, "sweep 1 · exp")
    site = (work.journal.step(position).subject,)

    def device(at):
        return next(it.answer for it in explain(work, print, at, site).answers if it.question == "device")

    assert [device(at) for at in (position - 1, position)] == ["not visited yet", "cpu, provisional"]


@pytest.mark.parametrize(
    ("source", "inputs"), [(TRAVEL, TRAVEL_INPUTS), (SCRATCH, SCRATCH_INPUTS)], ids=["travel", "scratch"]
)
@pytest.mark.parametrize("is_called", [False, True])
def test_every_answer_marks_the_cards_that_its_words_name(tmp_path, source, inputs, is_called):
    if is_called:
        name, parameters = re.search(r"def (\w+)\((.*)\):", source).groups()
        source += f"\ndef outer({parameters}):\n    return {name}({re.sub(r': *[a-zA-Z]+', '', parameters)})\n"
    work = investigated(tmp_path, source, passes=("dce",), inputs=inputs)
    annotate(work, print, 0, with_run=True)
    diagram, questions = Diagram(work.program, Folding(everything=True)), set()
    scene, values = diagram.scene, work.program.values
    for site in {item.site for item in diagram.root.walk() if item.site}:
        for answer in explain(work, print, 0, site).answers:
            spoken = set(VALUE_NAME.findall(" ".join(answer.why)))
            marked = set(map(diagram.locate, answer.chain))
            questions.update([answer.question] * bool(spoken))
            assert spoken == answer.names.keys()
            for word, value in answer.names.items():
                assert word.lstrip("%").startswith(values[value[-1]].base_name) and diagram.locate(value) in marked
            for item in (scene.item(index) for index in marked if index and scene.item(index).is_parameter):
                # A pill is marked only as itself, and never in place of another parameter.
                assert item.outputs[0] in answer.chain
    assert questions >= {"device", "aliases", "overlap", "node"}


def test_a_conflict_points_at_its_two_operands_and_not_at_the_first_parameters(tmp_path):
    work = investigated(tmp_path, TRAVEL, passes=("dce",), inputs=TRAVEL_INPUTS)
    diagram = Diagram(work.program)
    answer = next(
        it for it in explain(work, print, 0, named(work.program, "wrong")[0]).answers if it.question == "device"
    )
    marked = {diagram.scene.drawings[diagram.locate(site)].card.title for site in answer.chain}
    assert {"shift", "moved", "sub"} <= marked and not {"first", "total"} & marked


def test_a_write_points_at_the_input_that_it_changes_and_accesses_are_numbered(tmp_path):
    work = investigated(tmp_path, SCRATCH, passes=("dce",), inputs=SCRATCH_INPUTS, overlay="alias")
    overlay, program = overlay_at(work, 0), work.program
    writes = {program.nodes[it.source[-1]].kind: program.values[it.target[-1]].base_name for it in overlay.links}
    assert writes == {"aten::mul_": "page", "aten::copy_": "target"}
    page = overlay.marks[named(program, "page")[0]].swatch
    turns = [
        (it.badge, program.nodes[site[-1]].kind)
        for site, own in overlay.turns.items()
        for it in own
        if it.swatch == page
    ]
    assert sorted(turns, key=lambda turn: turn[0][1:])[:4] == [
        ("R1", "aten::sum"),
        ("W2", "aten::mul_"),
        ("R3", "aten::copy_"),
        ("R4", "aten::max"),
    ]


def test_overlap_is_the_exact_answer_and_what_shares_nothing_has_no_mark(tmp_path):
    work = investigated(tmp_path, SCRATCH, passes=("dce",), inputs=SCRATCH_INPUTS, overlay="overlap")

    def badges(anchor):
        marks = overlay_at(work, 0, named(work.program, anchor)[0]).marks
        return {name: mark.badge for site, mark in marks.items() if (name := work.program.values[site[-1]].base_name)}

    assert badges("margin") == {"margin": "full", "edge": "apart"} | dict.fromkeys(
        ("page", "line", "turned"), "partial"
    )
    assert badges("page")["turned"] == "full" and badges("target") == {"target": "full"}
    overlay = overlay_at(work, 0, named(work.program, "margin")[0])
    assert "too hard" in overlay.marks[named(work.program, "edge")[0]].note and "too hard" in overlay.note


def test_with_nothing_selected_each_tensor_is_compared_with_its_own_inputs(tmp_path):
    work = investigated(tmp_path, SCRATCH, passes=("dce",), inputs=SCRATCH_INPUTS, overlay="overlap")
    marks = overlay_at(work, 0).marks
    found = {name: marks.get(named(work.program, name)[0]) for name in ("page", "line", "turned")}
    assert (found["page"], found["line"].badge, found["turned"].badge) == (None, "partial", "full")
