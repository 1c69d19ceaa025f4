import re

import numpy as np
import pytest

from inspector.errors import InspectorError, RunError, TextError
from inspector.formats.torchscript.source import compile_source
from inspector.ir.printer import print_graph
from tests.formats.torchscript.samples import PROGRAMS, compiled, kinds, operators, results

GRID = np.arange(24).reshape(2, 3, 4)


def expression(text):
    return compiled(f"def f(x, n: int):\n    return {text}")


def test_a_function_becomes_the_graph_that_pytorch_makes_of_it():
    program = compiled("""
        def f(x, shift: Optional[Tensor]):
            unused = x * 2
            if shift is not None:
                x = x + shift
            return x
    """)
    assert re.sub(r"(?<=[a-z])\.\d+|(?<=%)\d+", "", print_graph(program.graph)) == (
        "graph(%x : Tensor,\n"
        "      %shift : Tensor?):\n"
        "  % : int = prim::Constant[value=2]()\n"
        "  % : NoneType = prim::Constant()\n"
        "  % : int = prim::Constant[value=1]()\n"
        "  %unused : Tensor = aten::mul(%x, %)\n"
        "  % : bool = aten::__isnot__(%shift, %)\n"
        "  %x : Tensor = prim::If(%)\n"
        "    block0():\n"
        "      %shift : Tensor = prim::unchecked_cast(%shift)\n"
        "      %x : Tensor = aten::add(%x, %shift, %)\n"
        "      -> (%x)\n"
        "    block1():\n"
        "      -> (%x)\n"
        "  return (%x)\n"
    )


@pytest.mark.parametrize("name", re.findall(r"^def (case_\w+)", PROGRAMS, re.MULTILINE))
def test_every_sample_program_compiles_to_known_operators(name):
    assert not compiled(PROGRAMS, name).notices


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x + x", ["aten::add.Tensor"]),
        ("x + n", ["aten::add.Scalar"]),
        ("n + 1.5", ["aten::add.int_float"]),
        ("1 - x", ["aten::rsub.Scalar"]),
        ("1 < x", ["aten::gt.Scalar"]),
        ("[n] + [1]", ["aten::add.t"]),
        ("x.view(2, n)", ["aten::view"]),
        ("x.view(n)", ["aten::view"]),
        ("x.view(torch.int32)", ["aten::view.dtype"]),
        ("x.sum(1)", ["aten::sum.dim_IntList"]),
        ("torch.max(x, dim=1).values", ["aten::max.dim"]),
        ("x.select(0, x)", ["aten::IntImplicit", "aten::select.int"]),
        ("x.to('cuda')", ["aten::to.prim_Device"]),
        ("torch.div(x, 2, rounding_mode='floor')", ["aten::div.Scalar_mode"]),
        ("F.relu(x)", ["aten::relu"]),
        ("F.relu(x, inplace=True)", ["aten::relu_"]),
        ("F.max_pool2d(x, 2)", ["aten::max_pool2d"]),
        ("torch.linalg.vector_norm(x)", ["aten::linalg_vector_norm"]),
    ],
)
def test_overloads(text, wanted):
    assert operators(expression(text)) == wanted


def test_defaults_are_filled_in_and_one_size_is_repeated():
    node = expression("F.conv2d(x, x, padding=2)").graph.results[0].node
    assert [value.constant for value in node.inputs[2:]] == [None, [1, 1], [2, 2], [1, 1], 1]


@pytest.mark.parametrize(
    "index",
    ["1", "-1, 2", ":, 1:", "..., ::2", "None, 0, ..., None", "..., 1, :", "[1, 0]", "..., [3, 0]", ":, [0, 2], 1:"],
)
def test_indexing_agrees_with_numpy(index):
    assert results(expression(f"x[{index}]"), GRID, 0) == eval(f"GRID[{index}]").tolist()


def test_slice_assignment_writes_through():
    program = compiled("""
        def f(x):
            row = x[0]
            x[0, 1:] = 7
            x[x > 6] += 1
            x[1] *= 2
            return row, x[1]
    """)
    assert results(program, np.array([[1, 2], [3, 4]])) == ([1, 8], [6, 8])


def test_no_statement_is_dropped_and_nothing_is_folded():
    program = compiled("""
        def f(x):
            torch.tanh(x)
            if 2 > 1:
                y = 2 * 3
            return x
    """)
    assert kinds(program) == ["aten::tanh", "aten::gt", "prim::If", "aten::mul"]


def test_a_branch_that_types_rule_out_is_not_compiled():
    program = compiled("""
        def f(x):
            if isinstance(x, int) or x is None:
                return x.no_such_method()
            return -x
    """)
    assert kinds(program) == ["aten::neg"]


def test_an_early_return_needs_no_flag():
    program = compiled("""
        def f(x, flag: bool):
            if flag:
                return x
            return -x
    """)
    assert kinds(program) == ["prim::If", "aten::neg"]


def test_calls_take_keywords_defaults_and_module_constants():
    program = compiled("""
        import math as m
        BASE = 2 ** 3 + m.floor(1.5)

        def forward(n: int):
            return shifted(n), shifted(by=2, n=1)

        def shifted(n, by=BASE):
            # type: (int, int) -> int
            return n + by
    """)
    assert kinds(program).count("prim::CallFunction") == 2
    assert results(program, 5) == (14, 3)


def test_classes_enums_and_with():
    found = results(compiled(PROGRAMS, "case_classes"), np.array([1.0]), np.array([2.0]), 3, True)
    assert found == (116, 2, [[1.0], [2.0]], [4.0], ([1.0], [2.0], 2), False, 2, "LARGE")


def test_a_loop_target_that_existed_before_outlives_the_loop():
    program = compiled("def f(n: int):\n  i = -1\n  for i in range(n):\n    pass\n  return i")
    assert [results(program, n) for n in (0, 3)] == [-1, 2]


def test_a_failed_assert_raises_its_message():
    with pytest.raises(RunError, match="12 is too large"):
        results(compiled(PROGRAMS, "case_assert_and_raise"), GRID, GRID, 12, True)


def test_nodes_know_their_place_in_the_source():
    text = "def f(x):\n    return x + F.relu(x)\n"
    program = compile_source(text, "model.py")
    places = {node.kind: str(node.origin.source) for node in program.graph.walk() if node.schema}
    assert places == {"aten::relu": "model.py:2:15", "aten::add": "model.py:2:11"}
    assert program.sources == {"model.py": text}


def test_the_entry_is_forward_or_else_the_last():
    text = "def a(x): return x\ndef b(x): return x\n"
    assert compiled(text).entry == "__torch__.b"
    assert compiled("def forward(x): return x\n" + text).entry == "__torch__.forward"
    with pytest.raises(InspectorError, match="choose from a, b"):
        compiled(text, "c")


@pytest.mark.parametrize(
    ("body", "line", "column", "message"),
    [
        ("return y", 2, 10, "y is not defined"),
        ("return 'é' + x.nope()", 2, 16, "no method nope"),
        ("return torch.nope(x)", 2, 10, "torch.nope is not defined"),
        ("return F.max_unpool2d(x, x, [2, 2])", 2, 10, "can be read from source"),
        ("return x.sum(dim='a')", 2, 10, "no overload of aten::sum"),
        ("return (x", 2, 10, "never closed"),
        ("try:\n    pass\n  finally:\n    pass", 2, 3, "no try statement"),
        ("return lambda: x", 2, 10, "no lambda expression"),
        ("break", 2, 3, "outside any loop"),
        ("a, b = x, x, x", 2, 3, "3 values cannot be unpacked into 2"),
        ("if x:\n    y = x\n  return y", 4, 10, "y is not defined"),
        ("y = None\n  for i in range(2):\n    y = x", 3, 3, "y is a NoneType before this loop"),
        ("y = x if x else None\n  return y.t()", 3, 10, "may be None"),
        ("return f(x)", 1, 1, "calls itself"),
        ("return 1 + 99999999999999999999", 2, 14, "64 bits"),
    ],
)
def test_a_mistake_is_reported_at_its_place(body, line, column, message):
    with pytest.raises(TextError, match=message) as caught:
        compile_source(f"def f(x):\n  {body}", "model.py")
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize(
    "text",
    [
        "def f(x): return " + "-" * 500 + "x",
        "def f(x): return " + "-" * 50_000 + "x",
        "def f(x): return x" + ".t()" * 500,
        "def f(x):\n" + "  if x: return x\n" * 500,
        "def f(x):\n" + "  x = [x]\n" * 500,
        "def f(x):\n" + "  x = (x, x)\n" * 60,
        "A = A\nB = (B, B)\ndef f(x): return B",
        "def f(x):\n  def g(y): return g(y)\n  return g(x)",
        "def f0(x): return x\n" + "".join(f"def f{n + 1}(x): return f{n}(x)\n" for n in range(500)),
    ],
    ids=range(9),
)
def test_deep_nesting_is_refused(text):
    with pytest.raises(TextError, match="nested"):
        compile_source(text, "model.py")


def test_a_long_sum_is_not_deep():
    assert results(expression(" + ".join(["n"] * 300)), GRID, 2) == 600


def test_nested_loops_over_tuples_are_bounded():
    loops = "".join(f"{' ' * depth}for _ in t:\n" for depth in range(1, 10))
    with pytest.raises(TextError, match="come to over"):
        compile_source(f"def f(x):\n t = {(0,) * 100}\n{loops}{' ' * 10}pass", "model.py")
