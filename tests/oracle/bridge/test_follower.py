"""A program that follows a live graph computes what that graph does, whatever is done to it."""

import copy
import operator
import random

import pytest
import torch
import torch.nn.functional as F
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

from inspector.bridge.copying import faithful_copy
from inspector.bridge.executor import TORCH
from inspector.bridge.fx.exporter import follower_of
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import DROPPED, RESULT, Argument, Form, Signature, Size, Weight, Written, form_of
from inspector.bridge.fx.watch import watching
from inspector.bridge.values import Exchange
from inspector.ir.printer import print_graph
from inspector.ir.verifier import verify
from inspector.runtime.executor import NUMPY
from inspector.runtime.running import RunSettings, leaves, run

aten = torch.ops.aten
UNARY = [aten.relu.default, aten.neg.default, aten.tanh.default, torch.sigmoid, aten.abs, F.gelu]


def results(program, *inputs):
    settings, exchange = RunSettings(executor=NUMPY.with_fallback(TORCH)), Exchange()
    return exchange.theirs(leaves(run(program, exchange.ours(list(inputs)), settings).last.results))


def kinds(program):
    return [node.kind for node in program.graph.walk() if node.kind not in ("prim::Constant", "prim::GetAttr")]


def assert_follows(follower, module, *inputs):
    assert verify(follower.program) is None
    module.recompile()
    torch.testing.assert_close(results(follower.program, *inputs), leaves(module(*inputs)), atol=1e-4, rtol=1e-4)


class Square(nn.Module):
    """Every tensor in it is 4 by 4, so any can stand for any other."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.gain = nn.Linear(4, 4), nn.Linear(4, 4), nn.Parameter(torch.randn(4, 4))

    def forward(self, x, y):
        a, b = torch.cat([self.first(x).relu(), y * 2]).chunk(2)
        c = (a @ self.gain).tanh() + b
        return self.second(c) - a, torch.sort(c * x)[0]


def is_square(node):
    is_part = node.target in (torch.cat, aten.cat.default, torch.sort, aten.sort.default, "chunk", aten.chunk.default)
    is_index = node.target is operator.getitem and node.args[1] == 1 and "sort" in str(node.args[0].target)
    return node.op.startswith("call") and not is_part and not is_index and node.target != "_guards_fn"


def edit_at_random(module, draw):
    graph = module.graph
    squares = [node for node in graph.nodes if is_square(node)]
    node = draw.choice(squares)
    earlier = [each for each in squares if each < node] or [next(iter(graph.find_nodes(op="placeholder")))]
    is_pointwise = node.target in (*UNARY, aten.add.Tensor, aten.mul.Tensor, operator.add, operator.mul)
    match draw.randrange(7):
        case 0:
            with graph.inserting_after(node):
                new = graph.call_function(draw.choice(UNARY), (node,))
            node.replace_all_uses_with(new, lambda user: user is not new)
        case 1 if len(squares) > 3:
            node.replace_all_uses_with(draw.choice(earlier))
            graph.erase_node(node)
        case 2 if is_pointwise:
            node.target, node.args = (
                aten.add.Tensor,
                (draw.choice(earlier), draw.choice([1, 1.5, draw.choice(earlier)])),
            )
        case 3 if is_pointwise:
            node.update_arg(0, draw.choice(earlier))
        case 4:
            max([*node.all_input_nodes, *graph.find_nodes(op="placeholder")]).append(node)
        case 5:
            name = f"extra_{len(graph.nodes)}_{draw.randrange(10**6)}"
            module.register_buffer(name, torch.randn(4, 4))
            with graph.inserting_before(node.next):
                new = graph.call_function(aten.mul.Tensor, (node, graph.get_attr(name)))
            node.replace_all_uses_with(new, lambda user: user is not new)
        case 6:
            (min(node.users) if node.users else graph.find_nodes(op="output")[0]).prepend(node)


@pytest.fixture(scope="module")
def square_graphs():
    model, inputs = Square(), (torch.randn(4, 4), torch.randn(4, 4))
    return {"traced": fx.symbolic_trace(model), "exported": torch.export.export(model, inputs).module()}, inputs


@pytest.mark.parametrize("start", ["traced", "exported", "program"])
def test_random_edits_are_followed_and_can_be_undone(start, square_graphs):
    graphs, inputs = square_graphs
    for seed in range(12):
        draw, module = random.Random(seed), faithful_copy(graphs.get(start, graphs["exported"]))
        follower = Follower.read(form_of(module), inputs)
        if start == "program":
            follower = follower_of(follower.program, Exchange(), inputs)
            module = follower.form.module
        first, steps = print_graph(follower.program.graph), []
        assert follower.sync() is None
        for _ in range(8):
            with watching() as watch:
                for _ in range(draw.randint(1, 3)):
                    edit_at_random(module, draw)
            match draw.randrange(4):
                case 0:
                    steps.append(follower.sync())
                case 1:
                    module = copy.deepcopy(module)
                    steps.append(follower.sync(form_of(module)))
                case _:
                    steps.append(follower.sync(touched=watch.take(), replaced=watch.replaced))
            assert_follows(follower, module, *inputs)
            assert follower.sync() is None
        for edit in (edit for step in reversed(steps) if step for edit in reversed(step.edits)):
            edit.revert(follower.program)
        assert print_graph(follower.program.graph) == first


def test_a_step_touches_only_what_changed(square_graphs):
    module = faithful_copy(square_graphs[0]["exported"])
    follower = Follower.read(form_of(module), square_graphs[1])
    (relu,) = module.graph.find_nodes(op="call_function", target=aten.relu.default)
    old, relu.target = follower.value_of(relu), aten.abs.default
    step, nodes = follower.sync(), follower.program.nodes
    added, changed, removed = ({nodes[each].kind for each in ids} for ids in step.touched())
    assert (added, changed, removed) == ({"aten::abs"}, {"prim::ListConstruct"}, {"aten::relu"})
    assert step.replaced == ((old.id, follower.value_of(relu).id),)


def test_a_node_that_is_given_another_operand_gets_another_id():
    module = fx.symbolic_trace(lambda x, y: x.sin().neg() + x.sin() + y)
    follower = Follower.read(form_of(module), [torch.ones(2), torch.ones(2)])
    sine = next(node for node in module.graph.nodes if node.target == "sin")
    old, sine.args = follower.value_of(sine).id, (module.graph.find_nodes(op="placeholder")[1],)
    follower.sync()
    assert follower.value_of(sine).id != old


def test_a_weight_that_is_written_behind_autograds_back_is_seen(square_graphs):
    module = faithful_copy(square_graphs[0]["traced"])
    follower = Follower.read(form_of(module), square_graphs[1])
    module.first.weight.data.mul_(2)
    assert follower.sync() is not None
    assert_follows(follower, module, *square_graphs[1])


def test_a_change_inside_a_branch_leaves_the_branch():
    class Branching(nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda x: x.relu().sin(), lambda x: x.cos(), (x,))

    x = torch.rand(3)
    module = torch.export.export(Branching(), (x,)).module()
    follower = Follower.read(form_of(module), [x])
    assert follower.sync() is None
    module.true_graph_0.graph.find_nodes(op="call_function", target=aten.relu.default)[0].target = aten.neg.default
    module.true_graph_0.recompile()
    assert [follower.program.nodes[each].kind for each in follower.sync().touched().removed] == ["aten::relu"]
    assert_follows(follower, module, x)


def test_a_retrace_that_says_nothing_of_its_sources_keeps_the_nodes_that_it_has_in_common(square_graphs):
    module, inputs = faithful_copy(square_graphs[0]["traced"]), square_graphs[1]
    follower = Follower.read(form_of(module), inputs)
    retraced = make_fx(module)(*inputs)
    removed = {follower.program.nodes[each].kind for each in follower.sync(form_of(retraced)).touched().removed}
    assert "aten::linear" in removed and not removed & {"aten::relu", "aten::tanh", "aten::sort"}
    assert_follows(follower, retraced, *inputs)


def test_a_stage_may_lift_weights_return_writes_and_drop_arguments():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(3))

        def forward(self, x, unused):
            self.total.add_(x)
            return self.total * x.size(0)

    model, inputs = Counter(), [torch.randn(3), torch.randn(2)]
    follower = Follower.read(form_of(torch.export.export(model, tuple(inputs))), inputs)
    lifted = fx.symbolic_trace(lambda size, total, x: (x.neg(), total + x, (total + x) * size))
    signature = Signature(
        [Size(0, 0), Weight("total", model.total, "buffer"), Argument(0)], [DROPPED, Written(1), RESULT]
    )
    follower.sync(Form(lifted, signature))
    found = run(follower.program, Exchange().ours(inputs), RunSettings(calls=2))
    expected = [model(*inputs) for _ in range(2)][-1]
    torch.testing.assert_close(
        Exchange().theirs([*leaves(found.last.results), found.state.slots["total"]]), [expected, model.total]
    )


def scaled(x, scale: float, times: int):
    return (x * scale).repeat(times, 1)[: times + 1]


def test_numbers_that_are_arguments_are_not_taken_for_constants():
    x = torch.randn(2, 3)
    program = Follower.read(form_of(fx.symbolic_trace(scaled)), [x, 2.0, 2]).program
    torch.testing.assert_close(results(program, x, -3.0, 5), [scaled(x, -3.0, 5)])


def test_sizes_that_depend_on_data_are_not_taken_for_constants():
    def positive(x):
        kept = x[x > 0]
        return kept.view(kept.size(0), 1) * kept.numel()

    program = Follower.read(form_of(fx.symbolic_trace(positive)), [torch.tensor([1.0, -1, 2])]).program
    torch.testing.assert_close(results(program, torch.tensor([1.0, 3, 2])), [positive(torch.tensor([1.0, 3, 2]))])


def by_sign(x):
    return x.sin() if x.sum() > 0 else x.cos()


def test_python_that_branches_on_data_is_left_to_pytorch():
    graph = fx.Graph()
    graph.output(graph.call_function(by_sign, (graph.placeholder("x"),)))
    program = Follower.read(form_of(fx.GraphModule({}, graph)), [torch.ones(2)]).program
    assert kinds(program) == ["python::by_sign"]
    torch.testing.assert_close(results(program, -torch.ones(2)), [torch.ones(2).cos()])


def test_symbolic_sizes_are_kept_and_python_calls_on_them_hold_for_any_size():
    class Rows(nn.Module):
        def forward(self, x):
            return x.view(x.size(0) * 2, -1).sum(1)

    x = torch.randn(3, 4)
    module = torch.export.export(Rows(), (x,), dynamic_shapes=({0: torch.export.Dim("rows", max=64)},)).module()
    follower = Follower.read(form_of(module), [x])
    (view,) = module.graph.find_nodes(op="call_function", target=aten.view.default)
    assert str(follower.value_of(view).type.shape[0]).replace(" ", "").startswith("2*s")
    view.target = torch.reshape
    follower.sync()
    assert "aten::reshape" in kinds(follower.program)
    assert_follows(follower, module, torch.randn(7, 4))


@pytest.mark.skipif(not hasattr(torch._functorch, "predispatch"), reason="this PyTorch cannot export vmap")
def test_vmap_is_read_as_the_operators_that_it_uses():
    class Mapped(nn.Module):
        def forward(self, x, y):
            nested = torch.vmap(torch.vmap(lambda a, b: (a * b).cumsum(0), (0, 1)), (0, 2))(x, x.permute(2, 1, 0))
            return nested, torch.vmap(lambda row: row.outer(y[0]), 1)(x[0]), torch.vmap(lambda row: y * 2)(x)

    inputs = torch.randn(2, 3, 4), torch.randn(3, 5)
    program = Follower.read(form_of(torch.export.export(Mapped(), inputs)), inputs).program
    assert not any(kind.startswith("python::") for kind in kinds(program))
    torch.testing.assert_close(results(program, *inputs), list(Mapped()(*inputs)))


def test_a_copy_keeps_names_attributes_and_hooks():
    module = fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2)))
    module.table, module.spare, calls = torch.ones(2), nn.ReLU(), []
    module.register_forward_hook(lambda *_: calls.append(1))
    list(module.graph.nodes)[1].name = "input"
    twin = faithful_copy(module)
    twin(torch.ones(2))
    assert [node.name for node in twin.graph.nodes] == [node.name for node in module.graph.nodes]
    assert calls and vars(twin)["table"] is not module.table and type(twin.spare) is nn.ReLU
    assert twin.graph.owning_module is twin and twin.get_submodule("0").weight is not module.get_submodule("0").weight


def test_watching_leaves_no_patch_behind():
    before = dict(vars(fx.Node)), dict(vars(fx.Graph))
    with pytest.raises(ZeroDivisionError), watching():
        raise ZeroDivisionError
    assert (dict(vars(fx.Node)), dict(vars(fx.Graph))) == before
