"""A small program as a few lines for people to read."""

import re
from textwrap import dedent

from inspector.analysis.explanation import label
from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.numerics.measures import describe
from inspector.debug.reduction.literals import Literals
from inspector.debug.reduction.python_source import module_source
from inspector.errors import InspectorError
from inspector.ir.printer import print_graph
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor

_MOST_NAMED = 5


def listing(program: Program) -> str:
    """Its `forward` in Python, under its inputs; or its IR text, if Python cannot spell it."""
    names = [argument.base_name or argument.name for argument in program.arguments]
    try:
        source = module_source(without_calls(program), "Model", Literals({}))
    except InspectorError:
        body = print_graph(program.graph)
    else:
        body = dedent(source[source.index("    def forward(") :])
        names = re.findall(r", (\w+)", body.partition("\n")[0])
    inputs = ", ".join(f"{name}: {_words(sample)}" for name, sample in zip(names, program.samples or (), strict=False))
    return f"# {inputs}\n{body}".strip() if inputs else body.strip()


def operator_words(program: Program) -> str:
    """`a program of mul, add`."""
    nodes = without_calls(program).graph.walk()
    names = list(dict.fromkeys(label(node) for node in nodes if node.schema or node.blocks))
    return f"a program of {', '.join(names[:_MOST_NAMED]) or 'no operators'}{' and more' * (len(names) > _MOST_NAMED)}"


def _words(sample: object) -> str:
    if not isinstance(sample, Tensor):
        return describe(sample) if isinstance(sample, list | tuple | dict) else repr(sample)
    return describe(sample).removesuffix(" on cpu") + (
        "" if sample.is_contiguous() else f" with strides {list(sample.strides)}"
    )
