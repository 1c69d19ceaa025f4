import pickle
import textwrap

import numpy as np
import pytest

from inspector.errors import CannotRunError, InspectorError
from inspector.formats.loading import load
from inspector.ir.printer import print_graph
from inspector.ir.values import EnumMember
from tests.formats.torchscript.samples import FIXTURES, entries_of, kinds, operators, results, write_archive

X = np.array([-4.0, 3.0], np.float32)


@pytest.fixture
def written(tmp_path):
    """Load an archive of one class, written by hand."""

    def load_class(body, state=None, version=10, entry=None, extra=()):
        code = "class M(Module):\n" + textwrap.indent(textwrap.dedent(body), "  ")
        data = b"\x80\x02c__torch__\nM\n)\x81" + pickle.dumps(state or {}, 2)[2:-1] + b"b."
        entries = {"code/__torch__.py": code, "data.pkl": data, "version": str(version)}
        entries["code/__torch__/torch/amp.py"] = "class autocast:\n  device : str"
        return load(write_archive(tmp_path / "model.pt", entries | dict(extra)), entry)

    return load_class


def returning(expression):
    return f"def forward(self: __torch__.M, x: Tensor) -> Tensor:\n  return {expression}"


@pytest.mark.parametrize(("index", "wanted"), [(0, [0, -3]), (1, [5, -5]), (2, [4, -3]), (-1, [4, -3])])
def test_a_module_list_is_indexed_at_run_time(index, wanted):
    assert results(load(FIXTURES / "everything.pt"), X, index, calls=3) == (wanted, 3)


def test_the_module_tree_has_enums_named_tuples_and_restored_state():
    root = load(FIXTURES / "everything.pt").root
    assert root.slots["sign"] == EnumMember("__torch__.Sign", "MINUS", -1)
    assert root.slots["limits"] == (-5.0, 5.0)
    assert root.slots["stages"].slots["1"].slots["factor"] == 2
    assert {"lambda", "in"} <= root.slots["named"].slots.keys()


def test_modules_load_in_eval_mode_unless_asked():
    program = load(FIXTURES / "everything.pt")
    assert "training mode" in program.notices[0]
    program = load(FIXTURES / "everything.pt", training=True)
    assert not program.notices
    assert results(program, X, 2) == ([0, 0], 1)


def test_another_method_is_the_entry_and_a_wrong_one_lists_the_choices():
    assert results(load(FIXTURES / "everything.pt", "clipped"), X * 2) == [-5, 5]
    with pytest.raises(InspectorError, match="choose from forward, clipped"):
        load(FIXTURES / "everything.pt", "clip")


def test_the_hooks_of_the_root_run():
    assert results(load(FIXTURES / "hooked.pt"), X) == [18, 32]


def test_debug_records_lead_to_the_users_lines():
    program = load(FIXTURES / "located.pt")
    places = [str(node.origin.source) for node in program.graph.walk() if node.kind != "prim::Constant"]
    assert places == ["located.py:10:12", "located.py:10:12", "located.py:11:15"]
    assert program.sources["located.py"].split("\n")[10] == "        return torch.relu(y)"


def test_with_damaged_debug_records_nodes_lead_to_the_saved_code(tmp_path):
    entries = entries_of(FIXTURES / "located.pt") | {"code/__torch__/located.py.debug_pkl": b"\x80\x02K\x01."}
    program = load(write_archive(tmp_path / "model.pt", entries))
    source = program.graph.results[0].node.origin.source
    assert program.sources[source.file].split("\n")[source.line - 1][source.column :].startswith("torch.relu(")


@pytest.mark.parametrize("name", ["quantized", "quantized_frozen"])
def test_packed_weights_are_rebuilt(name):
    image = np.array([[[[0.25, 0.5], [0.75, 1.0]]]], np.float32)
    assert results(load(FIXTURES / f"{name}.pt"), image) == [[pytest.approx(5.0, abs=0.15)]]


def test_reading_twice_gives_the_same_ids():
    first, second = (load(FIXTURES / "everything.pt") for _ in range(2))
    assert [*map(print_graph, first.functions.values())] == [*map(print_graph, second.functions.values())]


@pytest.mark.parametrize(
    ("expression", "version", "old", "new"),
    [
        ("torch.div(x, torch.full_like(x, 2), out=torch.zeros([2]))", 3, [-3.5, 1.5], [-3.5, 1.5]),
        ("torch.div(x, 2)", 3, [-3, 1], [-3.5, 1.5]),
        ("torch.div_(torch.mul(x, 1.), torch.add(x, x))", 3, [0.5, 0.5], [0.5, 0.5]),
        ("torch.div(torch.full([1], 3), 2, rounding_mode=None)", 4, [1.5], [1.5]),
    ],
)
def test_operators_keep_the_meaning_of_their_file_version(written, expression, version, old, new):
    assert results(written(returning(expression), version=version), np.array([-7, 3])) == old
    assert results(written(returning(expression), version=version + 1), np.array([-7, 3])) == new


def test_old_factories_are_upgraded(written):
    assert type(results(written(returning("torch.full([1], 3)"), version=4), X)[0]) is float
    assert type(results(written(returning("torch.full([1], 3)"), version=5), X)[0]) is int
    assert len(results(written(returning("torch.linspace(0, 1)"), version=7), X)) == 100
    assert len(results(written(returning("torch.logspace(0, 1, None, 2.)"), version=8), X)) == 100


def test_calls_with_out_are_upgraded(written):
    halves = "torch.div(x, torch.full_like(x, 2), out=torch.zeros_like(x))"
    assert results(written(returning(halves), version=3), np.array([-7, 3])) == [-3, 1]
    for call, version in (("linspace(0, 1", 7), ("logspace(0, 1, None, 2.", 8)):
        assert len(results(written(returning(f"torch.{call}, out=torch.zeros([0]))"), version=version), X)) == 100


def test_a_saved_result_of_optimize_for_inference_says_why_it_has_no_weights(written):
    with pytest.raises(InspectorError, match="save the frozen model"):
        written(returning("ops.prim.ConstantMKLDNNTensor()"))


@pytest.mark.parametrize(
    "making", ['_1 = (_0).__init__("cpu", 5, True, None, )', '_0.device = "cpu"; _0.fast_dtype = 5; _0.other = x']
)
def test_autocast_is_a_region_whether_its_constructor_is_called_or_inlined(written, making):
    program = written(f"""
        def forward(self: __torch__.M, x: Tensor) -> Tensor:
          _0 = __torch__.torch.amp.autocast.__new__(__torch__.torch.amp.autocast)
          {making}
          with _0:
            y = torch.neg(x)
          return y
    """)
    assert kinds(program) == ["prim::Autocast", "aten::neg"]
    assert program.graph.results[0].node.attributes == {"device": "cpu", "dtype": 5, "enabled": 1}


def test_an_unknown_operator_opens_but_does_not_run(written):
    program = written("""
        def forward(self: __torch__.M, x: Tensor) -> Tensor:
          a, b = ops.acme.blur(x, 3)
          return torch.add(a, b)
    """)
    assert kinds(program) == ["acme::blur", "aten::add"]
    assert "acme::blur" in program.notices[0]
    with pytest.raises(CannotRunError, match="acme::blur"):
        results(program, X)


def test_a_method_that_cannot_be_compiled_matters_only_if_it_is_reached(written):
    body = returning("torch.neg(x)") + "\ndef odd(self: __torch__.M) -> Tensor:\n  return self.missing"
    assert operators(written(body)) == ["aten::neg"]
    with pytest.raises(InspectorError, match=r"code/__torch__.py, line 5, column 12: M has no attribute missing"):
        written(body, entry="odd")


def test_traced_inputs_are_the_samples_if_they_fit(written):
    body = "def forward(self: __torch__.M, n: int) -> int:\n  return n"
    for saved, wanted in (([3], [3]), (["three"], None), ([3, 4], None)):
        assert written(body, extra={"traced_inputs.pkl": pickle.dumps({"forward": saved}, 2)}).samples == wanted


def test_the_first_overload_of_forward_is_the_default_entry(written):
    body = returning("x").replace("forward", "forward__0") + "\n" + returning("x").replace("forward", "check")
    assert written(body).entry == "__torch__.M.forward__0"


@pytest.mark.parametrize(
    ("body", "state", "message"),
    [
        ("count : int\n" + returning("x"), {}, "lacks its attribute count"),
        ("count : int\n" + returning("x"), {"count": "one"}, "count of a M is no int"),
        (returning("x"), [1], "no table of attributes"),
        (returning("(x"), {}, "code is damaged"),
        (returning("CONSTANTS.c3"), {}, "must be a constant"),
        (returning("(self).forward(x, )"), {}, "calls itself"),
        ("pass", {}, "has no method"),
    ],
)
def test_a_damaged_archive_is_refused(written, body, state, message):
    with pytest.raises(InspectorError, match=message):
        written(body, state)
