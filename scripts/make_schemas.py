"""Write resources/schemas.tsv from the installed torch: one schema a line, then a tab and its tags."""

from functools import cache
from pathlib import Path

import torch
import torch._inductor.inductor_prims  # registers Inductor's own prims
import torch._prims.rng_prims
import torch.ao.quantization.fx._decomposed  # registers the quantized_decomposed operators
from torchgen import gen, model

NAMESPACES = {"aten", "prim", "quantized", "_quantized", "quantized_decomposed", "profiler", "mkldnn", "onednn"}
NAMESPACES |= {"prims", "rngprims", "inductor", "mkl", "mkldnn_prepacked"}
TAGS = ("core", "pointwise", "inplace_view", "nondeterministic_seeded")
ONLY_VIEWS = {"prims::as_strided"}
"""PyTorch annotates these as writing, but they only make a view."""
MISSING_TAGS = {
    "prims::resize": "inplace_view",
    **dict.fromkeys(("prims::normal", "prims::uniform"), "nondeterministic_seeded"),
}


@cache
def checking_devices() -> set[str]:
    """The overloads whose CUDA kernel gets a generated check that all its tensors are on one device, rank 0 or not."""
    folder = Path(gen.__file__).parent / "packaged" / "ATen" / "native"
    parsed = gen.parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml"))
    cuda = parsed.backend_indices[model.DispatchKey.CUDA]
    outs = {function.func.name: function for function in parsed.native_functions}
    return {
        f"aten::{function.func.name}"
        for function in parsed.native_functions
        if function.device_check is model.DeviceCheckType.ExactSame
        and cuda.has_kernel(outs[function.structured_delegate] if function.structured_delegate else function)
    }


def tags_of(schema: torch.FunctionSchema) -> list[str]:
    if schema.name in MISSING_TAGS:
        return [MISSING_TAGS[schema.name]]
    namespace, name = schema.name.split("::")
    try:
        operator = getattr(getattr(getattr(torch.ops, namespace), name), schema.overload_name or "default")
    except (AttributeError, RuntimeError):
        return []
    tags = [tag for tag in TAGS if getattr(torch.Tag, tag) in operator.tags]
    is_strict = f"{schema.name}.{schema.overload_name}".rstrip(".") in checking_devices()
    return [*tags, "same_device"] if is_strict else tags


def table() -> str:
    names = sorted({schema.name for schema in torch._C._jit_get_all_schemas()})
    lines = [
        f"# The operator schemas of PyTorch {torch.__version__.split('+')[0]}, written by scripts/make_schemas.py."
    ]
    for name in names:
        if name.split("::")[0] in NAMESPACES:
            for schema in torch._C._jit_get_schemas_for_operator(name):
                text = str(schema).replace("(a!)", "(a)") if name in ONLY_VIEWS else str(schema)
                lines.append(f"{text}\t{' '.join(tags_of(schema))}".rstrip())
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "resources" / "schemas.tsv").write_text(table(), encoding="utf-8")
