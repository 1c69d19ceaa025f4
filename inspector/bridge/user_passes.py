"""What can be said of a user's PyTorch-side pass without torch."""

from typing import Any, Literal

FxLevel = Literal["graph", "module", "exported"]
"""What an FX pass takes."""

BINDING = "_jit_pass_"


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    if getattr(function, "__name__", "") == "wrapper":  # ExecuTorch's decorators do not pass the name on.
        inner = (cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
        function = next(filter(callable, inner), function)
    name: str = getattr(function, "__name__", type(function).__name__)
    return f"torch:{name.removeprefix(BINDING)}" if name.startswith(BINDING) else name.strip("<>")
