"""PyTorch as the executor of a file's nodes that have no kernel. torch is imported only if one is run."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from inspector.errors import CannotRunError
from inspector.ir.graph import Node
from inspector.ir.schema_table import schema_named
from inspector.runtime.context import Context
from inspector.runtime.executor import operator_name
from inspector.runtime.operators import operator_for
from inspector.runtime.structure import Results

_OUTSIDE = ("c10d", "debugprims::", "profiler::", "symm_mem::", "unsafe", "aten::save")
"""In the names of operators that reach other processes or files, or check no bounds."""
_PATHS = frozenset({"filename", "path", "file"})


class InstalledTorch:
    """It runs PyTorch's own operators, and the custom ones that this process has registered.

    A file is data, so it may name none that does more than compute. What our kernels refuse stays refused.
    """

    name = "PyTorch"

    def can_run(self, node: Node) -> bool:
        schema = node.schema
        if schema is None or operator_for(schema) or any(word in schema.name for word in _OUTSIDE):
            return False
        if _PATHS & schema.positions.keys():
            return False
        if sys.modules.get("torch") is None:
            return "torch" not in sys.modules and schema_named(schema.full_name) is schema and _is_installed()
        from inspector.bridge.executor import TORCH

        return TORCH.can_run(node)

    def run(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        from inspector.bridge.executor import TORCH

        if not TORCH.can_run(node):
            raise CannotRunError(
                f"there is no kernel for {operator_name(node)}, and the installed PyTorch lacks it too"
            )
        return TORCH.run(node, arguments, context)


INSTALLED_TORCH = InstalledTorch()


@cache
def _is_installed() -> bool:
    return find_spec("torch") is not None
