import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.errors import TextError
from inspector.ir.device import CUDA
from inspector.ir.editor import Editor
from inspector.ir.parser import parse_ir
from inspector.ir.printer import print_graph
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Missing
from inspector.ir.verifier import verify
from inspector.runtime.running import run


def parsed(*lines, parameters="%x : Tensor", results="", tail=""):
    """The program, once it is known to be well formed and to print as text that reads back the same."""
    program = parse_ir("\n  ".join([f"graph({parameters}):", *lines, f"return ({results})\n{tail}"]))
    assert verify(program) is None
    text = print_graph(program.graph, locations=True)
    assert print_graph(parse_ir(text).graph, locations=True) == text
    return program


def last_node(*lines, **options):
    return parsed(*lines, **options).graph.block.nodes[-1]


def constant(type_, literal):
    return last_node(f"%c : {type_} = prim::Constant[value={literal}]()").output.constant


@pytest.mark.parametrize(
    "text",
    [
        "Float(2, *, strides=[3, 1], requires_grad=0, device=cuda:1)",
        "Long(device=cpu)",
        "Tensor(2, 3, device=vulkan)",
        "Tensor(requires_grad=1)",
        "HalfTensor(..., device=meta)",
        "Tensor?[]",
        "Dict(str, (int, float[])?)",
        "Union(int, str, NoneType)",
        "NamedTuple(a : int, b : Tensor)",
        "Enum<__torch__.Colour>",
        "__torch__.torch.nn.modules.conv.___torch_mangle_7.Conv2d",
        "()",
    ],
)
def test_a_type_prints_as_it_was_read(text):
    assert str(parsed(parameters=f"%x : {text}").arguments[0].type) == text


@pytest.mark.parametrize(
    ("text", "usual"),
    [
        ("Float(SS(-2), 3)", "Float(*, 3)"),
        ("Float(2:3, 3:1)", "Float(2, 3)"),
        ("Float(2!, 3)", "Float(2, 3)"),
        ("Float8_e4m3fn(2)", "Float8_e4m3fn(2)"),
        ("ComplexHalf(2)", "Tensor(2)"),
        ("Tensor[Undefined]", "Tensor"),
        ("Future[Tensor][]", "Tensor[]"),
        ("ClassType<Net>", "__torch__.Net"),
        ("Optional[List[Tuple[int, None]]]", "(int, NoneType)[]?"),
    ],
)
def test_other_spellings_of_types(text, usual):
    assert str(parsed(parameters=f"%x : {text}").arguments[0].type) == usual


@pytest.mark.parametrize(
    ("type_", "literal", "value"),
    [
        ("bool", "1", True),
        ("float", "2", 2.0),
        ("float[]", "[1., -inf, 1.0000000000000001e-30]", [1.0, -math.inf, 1e-30]),
        ("complex", "1.-2.j", 1 - 2j),
        ("Device", '"cuda"', CUDA),
        ("str", r'"a\"b\n#]"', 'a"b\n#]'),
        ("str", r'"h\0)+\/.)"', "hé"),
        ("(int)", "(4,)", (4,)),
        ("(int, str, NoneType, bool[])", '(1, "a", None, [True])', (1, "a", None, [True])),
        ("Dict(bool, int[])", "{True: [1]}", {True: [1]}),
        ("Dict(int, str)", "annotate(Dict[int, str],{})", {}),
        ("int?[]", "annotate(List[Optional[int]], [None, 2])", [None, 2]),
    ],
)
def test_constants(type_, literal, value):
    assert repr(constant(type_, literal)) == repr(value)


@pytest.mark.parametrize(
    ("type_", "literal", "values"),
    [
        ("Double()", "{2.5}", 2.5),
        ("Bool(1, 1)", "{1}", [[True]]),
        ("ComplexFloat()", "{(1,2)}", 1 + 2j),
        ("Long(3)", " 0  1 -2 [ CPULongType{3} ]", [0, 1, -2]),
        ("Float(2, 2)", " 1  2  3  4 [ CPUFloatType{2,2} ]", [[1.0, 2.0], [3.0, 4.0]]),
        ("Float(0, 3)", "[ CPUFloatType{0,3} ]", []),
    ],
)
def test_tensors_that_are_printed_exactly_have_their_values(type_, literal, values):
    assert repr(constant(type_, literal).array.tolist()) == repr(values)


@pytest.mark.parametrize(
    ("type_", "literal"),
    [
        ("Tensor", "<Tensor>"),
        ("Tensor", " 0.5096  0.1121 [ CPUFloatType{2} ]"),
        ("Tensor", "nan -inf [ CPUFloatType{2} ]"),
        ("Tensor", "(1,1,.,.) =  1e-07 *   0.5530  (2,1,.,.) =  1e-07 *   6.9706 [ CPUFloatType{2,1,1,1} ]"),
        ("Tensor", " 1  0 [ CPUComplexFloatType{2} ]"),
        ("Tensor", " 1  2 [ QuantizedCPUQInt8Type{2}, scales:  0.1  0.2 [ CPUDoubleType{2} ], axis: 0 ]"),
        ("Tensor", "MKLDNN Tensor: -0.2066  0.7065 [ MkldnnCPUFloatType{2} ]"),
        ("Tensor", " 0.5  0.2\n 0.1  0.3\n[ Variable[CPUFloatType]{2,2} ]"),
        ("Tensor[]", "[<Tensors>]"),
        ("(Tensor, int)", "( 0.9236  0.3033 [ CPUFloatType{2} ], 3)"),
        ("Dict(str, Tensor)", '{"k": <Tensor>}'),
        ("Tensor?[]", "annotate(List[Optional[Tensor]], [None,  0.5  0.2 [ CPUFloatType{2} ]])"),
        ("Enum<__torch__.Colour>", "__torch__.Colour.RED"),
        ("__torch__.torch.classes.quantized.LinearPackedParamsBase", "object(0x55d0c)"),
    ],
)
def test_what_is_rounded_or_left_out_is_missing(type_, literal):
    assert isinstance(constant(type_, literal), Missing)


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.complex_numbers() | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.lists(inner, max_size=3).map(tuple)))
def test_any_constant_comes_back_from_its_text(value):
    editor = Editor(Program())
    graph = editor.new_function("forward")
    editor.set_results(graph.block, [editor.constant(value)])
    assert repr(parse_ir(print_graph(graph)).graph.results[0].constant) == repr(value)


@pytest.mark.parametrize(
    ("scope", "path"),
    [("__module.body/__module.body.0", "body.0"), ("Net/Sequential[body]/Conv2d[0]", "body.0"), ("__module", "")],
)
def test_a_traced_scope_and_a_location(scope, path):
    origin = last_node(f"%y : Tensor = aten::relu(%x), scope: {scope} # C:/my net.py:12:4").origin
    assert (origin.scope, str(origin.source)) == (path, "C:/my net.py:12:4")


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("%y : Tensor = prim::profile[profiled_type=Float(2, device=cpu), seen_none=0](%x)", "prim::profile"),
        (" = prim::profile()", "prim::profile"),
        ("%y : Float(2), %ok : bool = prim::TypeCheck[types=[Float(2)]](%x)", "prim::TypeCheck"),
        ('%y : Tensor = ^Scale[inplace=0, module="m", Subgraph=<Graph>](3, (1, 2))(%x)', "prim::PythonOp"),
        ("%y : Tensor = ^ignored()(%x)", "prim::PythonOp"),
        ("%onnx::Gemm_4 : Tensor = onnx::MaxPool[pads=[0, 0], alpha=1.](%x)", "onnx::MaxPool"),
        ('%y : Tensor = prim::CallMethod[name="forward"](%x)', "prim::CallMethod"),
    ],
)
def test_nodes_of_the_executor_the_tracer_and_onnx(line, kind):
    assert last_node(line).kind == kind


@pytest.mark.parametrize(("value", "expected"), [([1], True), (("a",), True), (3, False)])
def test_isinstance_of_any_list_or_tuple(value, expected):
    program = parsed("%y : bool = prim::isinstance[types=[list, tuple]](%x)", parameters="%x : Any", results="%y")
    assert run(program, [value]).last.results == [expected]


def test_arguments_that_an_older_release_lacks_get_their_defaults():
    assert last_node("%y : Tensor = aten::gelu(%x)").constant("approximate") == "none"
    assert last_node("%y : Tensor = aten::add(%x, %x)").constant("alpha") == 1


def test_types_that_are_left_out_are_inferred():
    lines = "%0 = prim::Constant[value=0]()", "%n = aten::size(%x, %0)", "%l = prim::ListConstruct(%n)"
    assert str(last_node(*lines, parameters="%x").output.type) == "int[]"


def test_subgraphs_are_called():
    program = parsed(
        "%f : Future[Tensor] = prim::fork_0(%x)",
        "%y : Tensor = aten::wait(%f)",
        "%z : Tensor = prim::DifferentiableGraph_1(%y)",
        results="%z",
        tail="""with prim::fork_0 = graph(%x : Tensor):
          %y : Tensor = prim::fork_0(%x)
          return (%y)
        with prim::fork_0 = graph(%x : Tensor):
          %y : Tensor = aten::neg(%x)
          return (%y)
        with prim::DifferentiableGraph_1 = graph(%x : Tensor):
          %y : Tensor = aten::relu(%x)
          return (%y, %x)""",
    )
    assert run(program, [Tensor.of(np.float32([-2, 3]))]).last.results[0].array.tolist() == [2, 0]


def test_two_blocks_may_use_one_name_and_new_names_stay_clear():
    branch = "block0():", "%y.9 : Tensor = aten::neg(%x)", "-> (%y.9)"
    program = parsed("%z : Tensor = prim::If(%c)", *branch, *branch, parameters="%x : Tensor, %c : bool")
    assert len({value.name for value in program.values.values()}) == 5 and min(program.values) > 9


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%y : Tensor = aten::relu(%ghost)", "line 2, column 28: %ghost is not defined here"),
        ("%x : Tensor = aten::relu(%x)", "line 2, column 3: %x is defined twice"),
        ("%y : Tensr = aten::relu(%x)", "line 2, column 8: Tensr is not a type"),
        ("%y : Tensor = aten::relu(%x", "line 3, column 3: expected ',' or ')'"),
        ("%y : int = aten::relu(%x)", "it returns Tensor, but %y has the type int"),
        ('%y : int = prim::Constant[value="a"]()', "its value is not of the type int"),
        ("%y : int = prim::Constant[value=99999999999999999999]()", "does not fit in 64 bits"),
        (" = prim::If(%x)", "the number of its blocks must be 2"),
        ("%y : " + "(" * 500, "nested more than 100 levels"),
        ("%y : ((int" + ("[]" * 60 + ")") * 2, "nested more than 100 levels"),
        ("%y : int = prim::Constant[value=" + "[" * 500, "nested more than 100 levels"),
        (" = a::b() block0():" * 500, "nested more than 400 levels"),
    ],
    ids=range(12),
)
def test_a_mistake_has_a_place_and_a_cause(line, message):
    with pytest.raises(TextError) as raised:
        parsed(line)
    assert message in str(raised.value)
