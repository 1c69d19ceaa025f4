"""All that a plugin may rely on. docs/plugins.md lists the public members of each class; the others may change."""

from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT
from inspector.passes.rules import Applied, Declined, rewrite
from inspector.workspace.plugins.declaring import fx_pass, graph_pass, kernel, overlay
from inspector.workspace.plugins.editing import Rewrite, pattern
from inspector.workspace.plugins.facades import Block, Node, Tensor, Value
from inspector.workspace.plugins.sweeper import Sweeper

__all__ = [
    "NOT_CONSTANT",
    "Applied",
    "Block",
    "DType",
    "Declined",
    "Node",
    "Rewrite",
    "Sweeper",
    "Tensor",
    "Value",
    "fx_pass",
    "graph_pass",
    "kernel",
    "overlay",
    "pattern",
    "rewrite",
]
