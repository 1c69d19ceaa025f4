import re

import pytest

from inspector.errors import InspectorError
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import steps
from inspector.workspace.lessons.facts import Moment
from inspector.workspace.lessons.formulas import evaluate
from inspector.workspace.lessons.lesson import Question
from inspector.workspace.lessons.marking import is_right
from inspector.workspace.lessons.reading import read_lesson

HEAD = 'format = 1\ntitle = "T"\n[[stops]]\ntitle = "S"\nprogram = "example:views"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = ", "it is not TOML"),
        ('title = "T"', "starts with `format = 1`"),
        ("format = 2", "format 2, and this Pass Inspector reads up to 1"),
        ('format = 1\ntitle = "T"\nstops = []', "at least one"),
        ('format = 1\ntitle = "T"\nstops = [1]', "stop 1: it must be a table"),
        (HEAD.replace("example:views", "absent.py"), "stop 1: there is no file"),
        (HEAD + 'passes = ["freze"]', "did you mean freeze?"),
        (HEAD + 'passes = "dce"', "`passes` must be a list"),
        (HEAD + 'overlay = "colour"', "`overlay` must be one of device"),
        (HEAD + 'ask = "Why?"', "`answer` is missing"),
        (HEAD + 'ask = "?"\nanswer = "1"\nreveal.program = "x"', "reveal: there is no key 'program'"),
        (HEAD + "say = \"{cuont('a')}\"", "did you mean count?"),
        (HEAD + 'say = "{count()}"', "write count('operator')"),
        (HEAD + 'say = "{count}"', "write count() for a fact"),
        (HEAD + "say = \"{__import__('os').getcwd()}\"", "there is no fact called"),
        (HEAD + 'say = "{9 ** 9 ** 9}"', "it may hold only facts"),
    ],
)
def test_a_mistake_is_named_when_the_lesson_is_read(tmp_path, text, message):
    (path := tmp_path / "lesson.toml").write_text(text)
    with pytest.raises(InspectorError, match=re.escape(message)):
        read_lesson(path)


@pytest.fixture(scope="module")
def views():
    work = Investigation(Request((example_named("views").path,), passes=("dce",)))
    steps.record(work, lambda _: None)
    return Moment(work, 0)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("count('zero_') - count('aten::zero_', at='dce')", 1),
        ("alive('zero_') or not alive('add_#last')", False),
        ("0 < uses('%y') <= 4 and dtype('return.2') == 'float32'", True),
        ("shape('return.2')", "4x5"),
        ("constant('mul.other') / -4", -0.5),
        ("producer('relu.self')", "t"),
        ("step(at='dce@2')", 2),
        ("declined('dce')", 2),  # The two writes that are alive.
    ],
)
def test_formulas(views, formula, value):
    assert evaluate(formula, views) == value


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("uses('%absent')", "there is no %absent"),
        ("uses('relu#2')", "there is no relu#2"),
        ("count('t', at='cse')", "cse is not in the pipeline"),
        ("count('t', at='dce@99')", "so there is no dce@99"),
        ("shape('%y') * 1000000000000", "is not a number"),
        ("1 / count('absent')", "division by zero"),
    ],
)
def test_a_formula_without_a_value_says_why(views, formula, message):
    with pytest.raises(InspectorError, match=message):
        evaluate(formula, views)


@pytest.mark.parametrize(
    ("fact", "choices", "within", "right", "wrong"),
    [
        (3, (), 0, "3.0", "4"),
        ("4x3", (), 0, "4 × 3", "3x4"),
        (True, ("yes", "no"), 0, "Yes", "1"),
        (64.00001, (), 0.01, "64.3", "65"),
        (2e-9, ("0", "1e-7", "1"), 0, "1e-7", "0"),
        (0.0, ("0", "1e-7", "1"), 0, "0", "1e-7"),
        (float("inf"), ("65504", "infinity"), 0, "infinity", "65504"),
        (65504.0, ("65504", "infinity"), 0, "65504", "infinity"),
    ],
)
def test_marking(fact, choices, within, right, wrong):
    question = Question("", "", None, choices, within)
    assert is_right(question, right, fact) and not is_right(question, wrong, fact)
