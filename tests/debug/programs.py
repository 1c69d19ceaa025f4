"""Small programs and journals for the debugger's tests."""

import numpy as np

from inspector.formats.loading import load_text
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal, Step
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.passes.pipeline import run_pipeline
from tests.pipelines import journal_of_stages


def tensor(values, dtype=np.float32):
    return Tensor.of(np.array(values, dtype))


def noise(*sizes, seed=0, dtype=np.float32):
    return tensor(np.random.default_rng(seed).standard_normal(sizes), dtype)


def function(body, signature="x"):
    """TorchScript source with these statements, separated by semicolons or lines."""
    lines = "".join(f"    {line}\n" for line in body.replace("; ", "\n").split("\n"))
    return load_text(f"import torch\ndef f({signature}):\n{lines}")


def stages(*bodies, signature="x"):
    return journal_of_stages([(f"stage{i}", function(body, signature)) for i, body in enumerate(bodies)])


def optimized(program, *passes):
    journal = Journal(program)
    run_pipeline(journal, passes or ["freeze"])
    return journal


def record(journal, editor, rule="by_hand", **fields):
    journal.record(Step(rule, rule, "", edits=tuple(editor.edits), replaced=tuple(editor.replaced.items()), **fields))


def nodes(program, kind):
    return [node for node in program.graph.walk() if node.kind == kind]


class Builder:
    """Builds a function of one NCHW tensor, or with `slots` a module's method."""

    def __init__(self, seed=0, dtype=np.float32, slots=None):
        self.random, self.dtype = np.random.default_rng(seed), dtype
        self.program = Program(entry="forward")
        self.editor = Editor(self.program)
        self.block = self.editor.new_function("forward").block
        if slots is not None:
            attributes = {name: types.unshaped(types.type_of(value)) for name, value in slots.items()}
            self.program.classes["__torch__.M"] = ClassDefinition("__torch__.M", attributes, {"forward": "forward"})
            self.program.set_root(Object("__torch__.M", slots))
            self.self = self.editor.add_parameter(self.block, types.ClassType("__torch__.M"), "self")
        self.x = self.editor.add_parameter(self.block, types.TensorType(sizes=(None,) * 4), "x")

    def __call__(self, name, *arguments):
        return self.editor.call(f"aten::{name}", *arguments).outputs[0]

    def attribute(self, name):
        type_ = self.program.classes["__torch__.M"].attributes[name]
        return self.editor.insert("prim::GetAttr", [self.self], [type_], attributes={"name": name}).output

    def weights(self, *sizes, scale=1.0, offset=0.0):
        return tensor(self.random.standard_normal(sizes) * scale + offset, self.dtype)

    def conv_bn(self, x, channels=4, offset=0.0, variance=1.0):
        """`offset` is added by the convolution and taken off again by the batch norm."""
        weight = self.weights(channels, channels, 3, 3, scale=(variance / channels) ** 0.5 / 3)
        y = self("conv2d", x, weight, self.weights(channels, scale=0.1, offset=offset), [1, 1], [1, 1])
        gamma, beta = self.weights(channels, scale=0.2, offset=1), self.weights(channels, scale=0.3)
        mean = self.weights(channels, scale=0.1, offset=offset)
        variances = tensor(self.random.uniform(0.5, 1.5, channels) * variance, self.dtype)
        return self("batch_norm", y, gamma, beta, mean, variances, False, 0.1, 1e-5, False)

    def returning(self, *results):
        self.editor.set_results(self.block, results)
        return self.program


def network(layers=3, seed=0):
    """It has something for each kind of mistake to break, and something for each pass to do."""
    build = Builder(seed)
    x = build.x
    for _ in range(layers):
        y = build("relu_", build.conv_bn(x, variance=0.1))
        build("mul_", build("select", y, 1, 0), 0.5)
        x = build("sub", build("softmax", y, 1), build("tanh", x))
    return build.returning(x)
