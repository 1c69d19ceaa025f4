import pytest

from inspector.analysis.aliases import Aliases
from inspector.analysis.survey import Survey
from tests.pipelines import program_of


def survey_of(body):
    lines = "".join(f"    {line}\n" for line in f"a, b = x + 1, x + 2|{body}".split("|"))
    return Survey(program_of(f"def second(p, q): return q\ndef forward(x: Tensor, y: Tensor, n: int):\n{lines}"))


def returned(survey):
    return survey.flat.program.graph.results[0].node.inputs


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("return a, b", "never"),
        ("return a, x", "never"),
        ("return x, y", "may"),
        ("return a.t()[0], a.relu_()", "must"),
        ("return a.reshape(-1), a", "may"),
        ("return a.type_as(b), a", "may"),
        ("return a.type_as(b), b", "never"),
        ("return torch.dropout(a, 0.5, False), a", "must"),
        ("return a.chunk(2)[n], a", "may"),
        ("return a.chunk(2)[n], x", "never"),
        ("return [a, b][n], b", "may"),
        ("return (a, b)[0], b", "never"),
        ("return list({'k': a}.values())[0], a", "may"),
        ("xs = [a]|ys = xs|ys.append(b)|return xs[n], b", "may"),
        ("return (a if n > 0 else b), b", "may"),
        ("return second(a, b), a", "never"),
        ("return second(a, b), b", "must"),
        ("r = a|for _ in range(n): r = r * 2|return r, a", "may"),
        ("r, s = x * 3, x * 4|for _ in range(n): r, s = s, b|return r, b", "may"),
    ],
)
def test_answers(body, answer):
    survey = survey_of(body)
    pair = returned(survey)
    assert (
        "must" if survey.aliases.must_alias(*pair) else "may" if survey.aliases.may_alias(*pair) else "never"
    ) == answer
    assert survey.aliases.may_alias(*pair) == (answer != "never")


def test_an_unknown_operator_may_link_and_write_all_that_it_sees():
    program = program_of("""
        graph(%x : Tensor):
          %a : Tensor = aten::relu(%x)
          %b : Tensor = aten::neg(%x)
          %apart : Tensor = aten::sin(%x)
          %held : Tensor[] = prim::ListConstruct(%b)
          %c : Tensor = acme::blur(%a, %held)
          return (%a, %b, %c, %apart)
    """)
    aliases, (a, b, c, apart) = Aliases(program), program.graph.results
    assert aliases.may_alias(a, b)
    assert aliases.may_alias(b, c)
    assert aliases.writer(b).kind == "acme::blur"
    assert not aliases.may_alias(apart, c)
    assert aliases.writer(apart) is None


def test_sets_tell_must_from_may_and_say_why():
    survey = survey_of("a.t().add_(1)|return a.t(), a.reshape(-1), b")
    view, maybe, alone = returned(survey)
    sets = survey.alias_sets
    assert sets.set_of[view] is sets.set_of[maybe]
    assert (sets.is_certain(view), sets.is_certain(maybe), alone in sets.set_of) == (True, False, False)
    why = sets.why(maybe)
    assert [node.kind for node in why.nodes] == ["aten::reshape", "aten::add", "aten::add_"]
    assert why.lines[-1] == "It may be written by add_."


@pytest.mark.parametrize(
    ("body", "path", "end"),
    [
        ("a.t()[0].zero_()|return a.flatten()", ["zero_", "select", "t", "add", "flatten"], "is returned"),
        ("x.t().zero_()|return b", ["zero_", "t", "Param"], "the caller's"),
        ("a.t().zero_()|return b", ["zero_"], "is dead"),
    ],
)
def test_why_a_write_is_alive(body, path, end):
    survey = survey_of(body)
    write = next(node for node in survey.flat.program.graph.walk() if node.kind == "aten::zero_")
    why = survey.liveness.why(write)
    assert [node.kind.split("::")[1] for node in why.nodes] == path
    assert end in why.lines[-1]
