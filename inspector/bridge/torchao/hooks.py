"""torchao's private hooks. Without one, the changes of its phase are cut into rewrites together with the next one's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import fx

from inspector.bridge.patching import patched

_PT2E = ("torchao.quantization.pt2e.quantize_pt2e", "torch.ao.quantization.quantize_pt2e")

_PHASES = {
    "_fuse_conv_bn_": "",
    "_fuse_linear_bn_": "",
    "_fuse_conv_bn_qat": "",
    "prepare": "",
    "_convert_to_reference_decomposed_fx": "calibration",
    "_fold_conv_bn_qat": "",
    "constant_fold": "",
    "reference_representation_rewrite": "",
}
"""The functions that `prepare_pt2e` and `convert_pt2e` call, each with a name for what happened before it, if any."""


def is_in_use() -> bool:
    return "torchao" in sys.modules


@contextmanager
def announcing(reached: Callable[[Any, str], None]) -> Iterator[None]:
    """Calls `reached(graph_module, rule)` at each point between two phases, where the graph runs."""

    def phase(name: str, original: Callable[..., Any], model: Any, *rest: Any, **keywords: Any) -> Any:
        reached(model, _PHASES[name])
        result = original(model, *rest, **keywords)
        reached(result if isinstance(result, fx.GraphModule) else model, name.strip("_"))
        return result

    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, _PT2E)):
            for name in _PHASES:
                stack.enter_context(patched(module, name, partial(phase, name)))
        yield
