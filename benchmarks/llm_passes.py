"""Three FX passes on SmolLM2-135M, each right and then wrong in one layer: python benchmarks/llm_passes.py [DTYPE ...]

Beside each verdict stands whether `torch.testing.assert_close` on the logits fails. It needs torch and transformers.
"""

import copy
import operator
import sys
import time
from functools import partial

import torch
from torch import fx
from torch.fx import subgraph_rewriter
from transformers import AutoModelForCausalLM, AutoTokenizer

import inspector

aten = torch.ops.aten
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "A debugger steps, explains each step, and can be believed."


def layer_of(node):
    return list(node.meta["nn_module_stack"].values())[-1][0]


def calls(module, target):
    return module.graph.find_nodes(op="call_function", target=target)


def drop_assertions(module):
    """They use the values inside a pattern, which stops it from matching."""
    for node in calls(module, aten._assert_tensor_metadata.default):
        module.graph.erase_node(node)


def fuse_attention(module: fx.GraphModule, wrong_in: str | None):
    """The wrong one takes half the scale."""
    dtype = next(module.parameters()).dtype

    def pattern(q, k, v, mask):
        scores = aten.mul.Tensor(aten.matmul.default(q, aten.transpose.int(k, 2, 3)), 0.125)
        weights = aten.to.dtype(aten.softmax.int(aten.add.Tensor(scores, mask), -1, torch.float32), dtype)
        return aten.matmul.default(aten.dropout.default(weights, 0.0, False), v)

    def replacement(match, *_):
        scale = 0.0625 if layer_of(match.returning_nodes[0]) == wrong_in else 0.125
        attention = aten.scaled_dot_product_attention.default
        return fx.symbolic_trace(lambda q, k, v, mask: attention(q, k, v, mask, scale=scale)).graph

    drop_assertions(module)
    subgraph_rewriter.replace_pattern_with_filters(module, pattern, replacement_callback=replacement)


@torch.library.custom_op("benchmark::rms_norm", mutates_args=())
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


rms_norm.register_fake(lambda x, weight, eps: torch.empty_like(x))


def use_rms_norm(module: fx.GraphModule, wrong_in: str | None):
    """The wrong one takes the weight of the norm before."""
    drop_assertions(module)
    previous = None
    for root in calls(module, aten.rsqrt.default):
        (scaled,) = root.users
        (result,) = next(iter(scaled.users)).users
        x, weight, eps = scaled.args[0].args[0], result.args[0], root.args[0].args[1]
        with module.graph.inserting_before(result):
            arguments = x, previous if layer_of(root) == wrong_in else weight, eps
            result.replace_all_uses_with(module.graph.call_function(torch.ops.benchmark.rms_norm.default, arguments))
        previous = weight
    module.graph.eliminate_dead_code()


def merge_qkv(module: fx.GraphModule, wrong_in: str | None):
    """The wrong one puts the values' weights before the keys'."""
    for query in (node for node in calls(module, aten.linear.default) if layer_of(node).endswith("q_proj")):
        projections, path = list(query.args[0].users), layer_of(query).removesuffix(".q_proj")
        q, k, v = (module.get_parameter(node.args[1].target) for node in projections)
        merged = torch.cat([q, v, k] if path == wrong_in else [q, k, v])
        module.get_submodule(path).qkv = torch.nn.Parameter(merged.detach())
        graph = module.graph
        with graph.inserting_before(query):
            whole = graph.call_function(aten.linear.default, (query.args[0], graph.get_attr(f"{path}.qkv")))
            parts = graph.call_function(aten.split_with_sizes.default, (whole, [len(q), len(k), len(v)], -1))
            for index, node in enumerate(projections):
                node.replace_all_uses_with(graph.call_function(operator.getitem, (parts, index)))
        for node in projections:
            graph.erase_node(node)


CASES = {
    fuse_attention: "model.layers.17.self_attn",
    use_rms_norm: "model.layers.9.post_attention_layernorm",
    merge_qkv: "model.layers.23.self_attn",
}


def peer_fails(program, tokens, change):
    module = copy.deepcopy(program).module()
    with torch.no_grad():
        expected = module(tokens).logits
        change(module)
        module.recompile()
        try:
            torch.testing.assert_close(module(tokens).logits, expected)
        except AssertionError:
            return True
    return False


def main():
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids
    for name in sys.argv[1:] or ("float32", "bfloat16"):
        settings = {"dtype": getattr(torch, name), "attn_implementation": "eager", "use_cache": False}
        program = torch.export.export(AutoModelForCausalLM.from_pretrained(MODEL, **settings).eval(), (tokens,))
        for function, layer in CASES.items():
            for wrong_in in (None, layer):
                change, start = partial(function, wrong_in=wrong_in), time.process_time()
                timeline = inspector.load(program, tokens).run(change)
                report, seconds = timeline.check(), time.process_time() - start
                print(
                    f"{name} {function.__name__}, wrong in {wrong_in}: {timeline!r} is {report.verdict} in "
                    f"{report.modules}, after {seconds:.0f} s; assert_close "
                    f"{'fails' if peer_fails(program, tokens, change) else 'passes'}",
                    flush=True,
                )
                del timeline, report


if __name__ == "__main__":
    main()
