"""A plugin that uses every member that this release made public. A broken promise is a failed step."""

import numpy as np

from inspector.plugin import (
    NOT_CONSTANT,
    Applied,
    Declined,
    Node,
    Rewrite,
    Tensor,
    Value,
    fx_pass,
    graph_pass,
    kernel,
    overlay,
    pattern,
    rewrite,
)

TIME_LIMIT = 120


@pattern("add((product := mul(x, c)), x, alpha=1)")
def collect_terms(node: Node, edit: Rewrite, product: Value, x: Value, c: Value):
    assert isinstance(node, Node) and isinstance(x, Value) and isinstance(edit, Rewrite)
    assert edit.known(x) is NOT_CONSTANT and edit.known(c) == c.node.attributes["value"] == 4
    assert product.users == [node] and node.inputs[0] is product and list(node.inputs[:2]) == [product, x]
    assert x.name == "x.2" and x.type == x.type and "Tensor" in str(x.type) and {x: 1}[node.argument("other")]
    assert node.has_argument("alpha") and node.position_of("alpha") == 2 and list(node.outputs) == [node.output]
    assert node.parent is None and product.node.dominates(node) and node.alive
    assert edit.shapes.tensor_at(node, 1).sizes is None
    assert edit.aliases.writer(x) is None and not edit.aliases.escapes(product) and not edit.aliases.may_alias(x, product)
    edit.replace(node, edit.call("aten::mul", x, edit.known(c) + 1).output)
    edit.remove(product.node)
    assert not node.alive
    return Applied("Like terms.", formula="x * c + x = x * (c + 1)")


@graph_pass
@rewrite("aten::relu")
def drop_second_relu(node, edit):
    """A second relu changes nothing."""
    first = node.argument("self")
    if first.node.kind != "aten::relu":
        return Declined("It is the first.")
    edit.replace_uses(node.output, first)
    edit.remove(node)
    return Applied("A second relu changes nothing.")


@rewrite("aten::sin")
def skip_negations(node, edit):
    outer = node.inputs[0].node
    if outer.kind != "aten::neg":
        return None
    edit.set_input(node, 0, outer.inputs[0].node.inputs[0])
    edit.move(node, outer)
    return Applied("Two negations cancel.")


@rewrite("aten::square")
def own_square(node, edit):
    two = Tensor.of(np.full((1,), 2, np.float32))
    assert (two.sizes, two.rank, two.numel, two.to_numpy().tolist()) == ((1,), 1, 1, [2.0])
    with edit.before(node):
        power = edit.insert("mine::power", [node.inputs[0], edit.constant(two)], [node.output.type])
    edit.replace(node, power.output)
    return Applied("An operator of our own.")


@graph_pass
def tidy(sweeper):
    (branch,) = (node for node in sweeper.nodes if node.kind == "prim::If")
    assert "aten::mul" in [node.kind for node in sweeper.nodes if node.parent is branch]
    while sweeper.sweep(collect_terms, drop_second_relu, skip_negations):
        pass
    assert sweeper.sweep(own_square, nodes=[node for node in sweeper.nodes if node.kind == "aten::square"])


@fx_pass
def drop_dead_nodes(module):
    module.graph.eliminate_dead_code()


@kernel("mine::power")
def power(x, exponent):
    assert isinstance(x, Tensor)
    return x.to_numpy() ** exponent.to_numpy()


@overlay
def readers(value, sizes):
    assert sizes is None or all(size is None or type(size) is int for size in sizes)
    return None if sizes is None else len(value.users)
