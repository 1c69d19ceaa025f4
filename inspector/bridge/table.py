"""PyTorch's passes as rows of the table. torch is imported only when one of them runs."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from inspector.bridge import require_torch
from inspector.bridge.user_passes import FxLevel
from inspector.passes.catalogue import Catalogue, Pass, Pipeline
from inspector.passes.driver import Driver
from inspector.passes.inductor_settings import PASS_NAME, options_from


def torch_pass(name: str, summary: str = "") -> Pass:
    """`torch._C._jit_pass_NAME`."""

    def run(driver: Driver) -> None:
        require_torch(f"torch:{name}")
        from inspector.bridge.torchscript.passes import run_binding

        run_binding(driver, name)

    return Pass(run, summary or f"PyTorch's _jit_pass_{name}.")


def script_pass(function: Callable[[Any], Any], level: Literal["graph", "module"]) -> Pass:
    """A function of a `torch._C.Graph`, or of a scripted module or function. It edits that, or returns another."""

    def run(driver: Driver) -> None:
        require_torch("a TorchScript pass")
        from inspector.bridge.torchscript.passes import run_function

        run_function(driver, function, level)

    return Pass(run, _summary(function, "A TorchScript pass."))


def fx_pass(function: Callable[[Any], Any]) -> Pass:
    """A function of a `GraphModule`, or of the `fx.Graph` or `ExportedProgram` that it is annotated with.

    It edits that, or returns another or a `PassResult`.
    """
    wanted = first_annotation(function)
    is_graph = "Graph" in wanted and "GraphModule" not in wanted
    level: FxLevel = "exported" if "ExportedProgram" in wanted else "graph" if is_graph else "module"

    def run(driver: Driver) -> None:
        require_torch("an FX pass")
        from inspector.bridge.fx.stepping.passes import run_function

        run_function(driver, function, level)

    return Pass(run, _summary(function, "An FX pass."))


def _ready_fx_pass(name: str, summary: str) -> Pass:
    def run(driver: Driver) -> None:
        require_torch(f"fx:{name}")
        from inspector.bridge.fx.stepping.passes import run_ready

        run_ready(driver, name)

    return Pass(run, summary)


def _compile(driver: Driver, *, graphs_only: bool = False, narrow: bool = True, config: tuple[str, ...] = ()) -> None:
    require_torch(PASS_NAME)
    from inspector.bridge.inductor.passes import run_compile

    run_compile(driver, options_from(config), not graphs_only, narrow)


def first_annotation(function: Callable[..., Any]) -> str:
    """Of a function, or of the method that runs a pass object. Empty if there is none."""
    for each in (function, getattr(function, "call", function)):
        with suppress(StopIteration, TypeError, ValueError):
            annotation = next(iter(inspect.signature(each).parameters.values())).annotation
            if annotation is not inspect.Parameter.empty:
                return str(annotation)
    return ""


def _summary(function: Callable[[Any], Any], otherwise: str) -> str:
    return (function.__doc__ or "").strip().partition("\n")[0] or otherwise


_LISTED = {
    "inline": "Inlines calls, after simplifying each callee.",
    "freeze_module": "Inlines, makes constants of attributes, and cleans up, all in one.",
    "constant_propagation": "Runs nodes whose inputs are constant.",
    "constant_pooling": "Merges equal constants.",
    "peephole": "Makes small local simplifications.",
    "cse": "Reuses a result that was computed before.",
    "dce": "Removes nodes that nothing needs.",
    "constant_loop_unrolling": "Unrolls loops with a constant number of trips.",
    "remove_dropout": "Removes dropout outside training.",
    "remove_mutation": "Turns writes to tensors and lists into pure operators.",
    "concat_frozen_linear": "Joins linear layers on CUDA that have one input.",
    "fold_convbn": "Folds batch norm modules into convolution modules.",
    "fold_frozen_conv_bn": "Folds batch norms into convolutions.",
    "fold_frozen_conv_add_or_sub": "Folds add and sub into convolutions.",
    "fold_frozen_conv_mul_or_div": "Folds mul and div into convolutions.",
    "fold_frozen_linear_bn": "Folds batch norms into linear layers.",
    "fuse_linear": "Turns matrix products and additions into linear.",
    "fuse_add_relu": "Fuses an addition with the relu after it.",
}
_FX = {
    "fuse": "FX's fusion of batch norms into the layers before them.",
    "const_fold": "FX's constant folding.",
    "cse": "FX's common subexpression elimination.",
    "dce": "FX's dead code elimination.",
}


def _torch(*names: str) -> tuple[str, ...]:
    return tuple(f"torch:{name}" for name in names)


_FOLDS = _torch(*(name for name in _LISTED if name.startswith("fold_frozen")))
_CLEAN_UP = ("dce", "cse", "peephole", "constant_propagation", "constant_pooling", "constant_loop_unrolling", "cse")

PYTORCH = Catalogue(
    {f"torch:{name}": torch_pass(name, summary) for name, summary in _LISTED.items()}
    | {f"fx:{name}": _ready_fx_pass(name, summary) for name, summary in _FX.items()}
    | {PASS_NAME: Pass(_compile, "torch.compile's own stages, from AOT tracing to the generated code.")},
    {
        "torch:freeze": Pipeline(
            "The stages of torch.jit.freeze, run by PyTorch.",
            (*_torch("freeze_module", "remove_dropout", "concat_frozen_linear"), "+".join(_FOLDS)),
        ),
        "torch:optimize": Pipeline(
            "Inlining and the clean-up that freezing does, pass by pass, run by PyTorch.", _torch("inline", *_CLEAN_UP)
        ),
        "fx:optimize": Pipeline(
            "FX's conv-bn fusion, constant folding, CSE and DCE.", tuple(f"fx:{name}" for name in _FX)
        ),
    },
    {"torch:": torch_pass},
)

COUNTERPARTS = {
    "inline": _torch("inline"),
    "constant-propagation": _torch("constant_propagation"),
    "constant-pooling": _torch("constant_pooling"),
    "peephole": _torch("peephole"),
    "cse": _torch("cse"),
    "dce": _torch("dce"),
    "remove-dropout": _torch("remove_dropout"),
    "unroll-loops": _torch("constant_loop_unrolling"),
    "remove-mutation": _torch("remove_mutation"),
    "fold-conv-bn": _torch("fold_convbn"),
    "fold-frozen-conv-bn": _torch("fold_frozen_conv_bn"),
    "fold-conv-arithmetic": _torch("fold_frozen_conv_add_or_sub", "fold_frozen_conv_mul_or_div"),
    "fold-linear-bn": _torch("fold_frozen_linear_bn"),
    "fuse-linear": _torch("fuse_linear"),
    "fuse-add-relu": _torch("fuse_add_relu"),
    "optimize": _torch("optimize"),
    "freeze": _torch("freeze"),
    "mobile": _torch("fold_convbn", "freeze", "fuse_add_relu"),
}
"""What PyTorch does in place of each of our passes and pipelines."""
