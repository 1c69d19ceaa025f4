"""All that a plugin may rely on. docs/plugins.md lists the public members of each class; the others may change."""

from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.tensor import Tensor
from inspector.passes.patterns import pattern
from inspector.passes.rules import Applied, Declined, Rewrite, rewrite
from inspector.workspace.plugins.declaring import fx_pass, graph_pass, kernel, overlay

__all__ = [
    "NOT_CONSTANT",
    "Applied",
    "Declined",
    "Node",
    "Rewrite",
    "Tensor",
    "Value",
    "fx_pass",
    "graph_pass",
    "kernel",
    "overlay",
    "pattern",
    "rewrite",
]
