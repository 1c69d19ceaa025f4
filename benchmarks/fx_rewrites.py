"""Recording the rewrites of a long FX graph, beside the pass alone: python benchmarks/fx_rewrites.py [NODES ...]

Every tenth node is rewritten, once by `replace_pattern` and once by a loop. It needs torch.
"""

import copy
import sys
import time

import torch
from torch import fx
from torch.fx import subgraph_rewriter

import inspector

aten = torch.ops.aten
UNARY = [getattr(aten, name).default for name in ("sin", "cos", "exp", "tanh", "sigmoid", "abs", "erf", "neg")]


def long_graph(nodes):
    graph = fx.Graph()
    x = graph.placeholder("x")
    for _ in range(nodes // 10):
        y = x
        for operator in UNARY:
            y = graph.call_function(operator, (y,))
        x = graph.call_function(aten.add.Tensor, (x, graph.call_function(aten.pow.Tensor_Scalar, (y, 2))))
    graph.output(x)
    return fx.GraphModule({}, graph)


def by_pattern(module: fx.GraphModule):
    subgraph_rewriter.replace_pattern(module, lambda y: aten.pow.Tensor_Scalar(y, 2), lambda y: aten.mul.Tensor(y, y))


def by_loop(module: fx.GraphModule):
    for node in module.graph.find_nodes(op="call_function", target=aten.pow.Tensor_Scalar):
        with module.graph.inserting_before(node):
            node.replace_all_uses_with(module.graph.call_function(aten.mul.Tensor, (node.args[0],) * 2))
        module.graph.erase_node(node)
    module.recompile()


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main():
    x = torch.randn(4)
    inspector.load(long_graph(10), x).run(by_pattern)  # The first call imports much of PyTorch.
    for nodes in map(int, sys.argv[1:] or (1250, 5000, 10000)):
        module = long_graph(nodes)
        for change in (by_pattern, by_loop):
            _, alone = timed(change, copy.deepcopy(module))
            timeline, loading = timed(inspector.load, module, x)
            _, recording = timed(timeline.run, change)
            print(
                f"{nodes:>6,} nodes, {change.__name__:<10}: {timeline!r}, {alone:.2f} s alone, "
                f"{recording - alone:.2f} s more to record, and {loading:.2f} s to load and hold to eager"
            )


if __name__ == "__main__":
    main()
