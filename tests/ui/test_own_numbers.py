import pytest
from PySide6.QtWidgets import QFileDialog, QInputDialog

from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.formats.numbers import Numbers, read_numbers
from inspector.passes.notation import parse_pipeline
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.models.search import search
from inspector.workspace.overlays.annotations import annotate
from inspector.workspace.overlays.overlay import Tone

CLASSIFIER = example_named("conv-bn").path


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "times").write_text(text)
        return tmp_path / "times"

    return write


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ('{"a": 1, "b": 2.5}', "times"),
        ('[["a", 1], ["b", 2.5]]', "times"),
        ('{"a": {"ms": 1, "note": "x"}, "b": {"ms": 2.5}}', "ms"),
        ('[{"ms": 1, "name": "a"}, {"ms": 2.5, "name": "b"}]', "ms"),
        ("a,1\nb,2\n\nb,0.5\n", "times"),
        ("\ufeffname;kind;ms\na;conv;1\nb;relu;2.5\nc;relu;\n", "ms"),
        ("ms\tname\n1\ta\n2.5\tb", "ms"),
    ],
)
def test_the_usual_forms_are_read(write, text, title):
    assert read_numbers(write(text)) == Numbers(title, {"a": 1, "b": 2.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("{", "not valid JSON"),
        ("[1, 2]", "no names"),
        ("[" * 100_000, "too deeply"),
        ('{"a": 1, "b": "fast"}', "'fast', given for b, is not a number"),
        ("only words", "no numbers"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_told_why(write, text, message):
    with pytest.raises(InspectorError, match=message):
        read_numbers(write(text))


def coloured(by_key, passes=()):
    work = Investigation(Request((CLASSIFIER,), overlay="numbers", numbers=Numbers("ms", by_key)))
    work.run_passes(parse_pipeline(passes))
    overlay = annotate(work, None, work.journal.position).overlay

    def marks(query):
        sites = search(work.program, query)
        return [overlay.marks.get((*site[:-1], work.program.nodes[site[-1]].outputs[0].id)) for site in sites]

    return overlay, marks


@pytest.mark.parametrize("passes", [(), ("freeze",)])
def test_a_module_comes_before_an_operator_and_strays_are_named(passes):
    overlay, marks = coloured({"stem": 7, "aten::conv2d": 1, "linear": float("nan"), "nowhere": 1e9}, passes)
    assert [mark.badge for mark in marks("^conv2d$")] == ["7", "1", "1"]
    assert [mark.swatch.label for mark in marks("^conv2d$")] == ["6 to 7", "1 to 2", "1 to 2"]
    assert marks("^linear$")[0].swatch.tone is Tone.ERROR and marks("^mean$") == [None]
    assert overlay.note == "No match here for 1 of 4 keys: nowhere."


def test_numbers_that_span_orders_of_magnitude_get_equal_ratios():
    overlay, _ = coloured({"stem": 1e6, "conv2d": 1, "linear": 0})
    assert [swatch.label for swatch in overlay.legend][-3:] == ["100 to 1,000", "10 to 100", "0 to 10"]


def test_the_flags(write, tmp_path, capsys):
    path, picture = write("name,ms,bytes\nconv2d,1,4321\n"), tmp_path / "out.svg"
    command = ["render", str(CLASSIFIER), "-o", str(picture)]
    assert main([*command, "--numbers", str(path), "--column", "size"]) == main([*command, "--overlay", "numbers"]) == 2
    assert "choose from ms, bytes" in capsys.readouterr().err and not picture.exists()
    assert main([*command, "--numbers", str(path), "--column", "bytes"]) == 0
    assert "4,321" in picture.read_text()


def test_the_window_asks_for_a_file_and_a_closed_box_shows_its_greatest(
    worker_in_process, classifier, write, monkeypatch
):
    user, canvas = classifier, classifier.window.workbench.graph.canvas
    path = write("{")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_, **__: ("ms", True))
    user.window.menus.actions["overlay:numbers"].trigger()
    user.click(user.window.banner.offer)
    assert "not valid JSON" in user.banner
    write("name,calls,ms\nconv2d,1,9\nbatch_norm,1,2\n")
    user.click(user.window.banner.offer)
    user.wait()
    canvas.close_all()
    marks = [canvas.look.summary_of(drawing.item) for drawing in canvas.scene.drawings[1:]]
    assert canvas.look.overlay.title == "ms" and "≤ 9" in [mark.badge for mark in marks if mark]
