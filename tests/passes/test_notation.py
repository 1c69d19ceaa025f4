import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.passes.notation import FixedPoint, PassCall, parse_pipeline, spell
from inspector.passes.table import BUILT_IN

LOOP = "def f(x: Tensor):\n    for _ in range(5):\n        x = x.sin()\n    return x\n"


def test_each_part_of_the_notation():
    assert parse_pipeline(["inline, cse+-dce@3", "torch:a{flag size = 1e+3, list=a|b},x+"]) == (
        PassCall("inline"),
        FixedPoint((PassCall("cse"), PassCall("dce", steps=3, is_on=False))),
        PassCall("torch:a", {"flag": (), "size": ("1e+3",), "list": ("a", "b")}),
        FixedPoint((PassCall("x"),)),
    )


@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1), max_size=3))
def test_any_words_survive_being_written_down(words):
    stages = (FixedPoint((PassCall("a").with_option("names", *words), PassCall("b", steps=2))),)
    assert parse_pipeline([",".join(spell(stages))]) == stages


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dce{x=1}", "dce has no option 'x'; it has none"),
        ("freeze{trips=1}", "it has max-nodes, max-trips"),
        ("freeze{max-trips=many}", "max-trips takes a whole number, not 'many'"),
        ("plan-memory{policy=best}", "takes size or pytorch"),
        ("insert-observers{per-channel=2}", "takes true or false"),
        ("unroll-loops{max-trips=1", "cannot read the pass"),
        ("+", "names no pass"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InspectorError, match=re.escape(message)):
        BUILT_IN.require_known(parse_pipeline([text]))


@pytest.mark.parametrize(
    ("passes", "sines"), [("freeze", 5), ("freeze{max-trips=4}", 1), ("unroll-loops{max-nodes=4}", 1)]
)
def test_an_option_reaches_its_pass_through_a_pipeline(tmp_path, capsys, passes, sines):
    (tmp_path / "a.py").write_text(LOOP)
    assert main(["opt", str(tmp_path / "a.py"), "-p", passes]) == 0
    assert capsys.readouterr().out.count("aten::sin") == sines


@pytest.mark.parametrize(
    ("plain", "named", "with_option"),
    [
        ("quantize-static", "quantize-static-per-channel", "quantize-static{per-channel}"),
        ("static-runtime", "static-runtime-pytorch", "static-runtime{policy=pytorch}"),
    ],
)
def test_a_name_of_its_own_is_a_pass_with_an_option(capsys, plain, named, with_option):
    def steps(passes):
        assert main(["opt", "example:conv-bn", "-p", passes, "--explain"]) == 0
        return [line for line in capsys.readouterr().out.splitlines() if not re.fullmatch(r"# \S+", line)]

    assert steps(named) == steps(with_option) != steps(plain)
