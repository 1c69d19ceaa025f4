"""Saying what a file is when it is not a program, and how to get one."""

import re

from inspector.formats.archive import Archive
from inspector.formats.pickles import ForeignGlobalError, read_pickle
from inspector.ir.values import tensors_in

_SAVE_THE_PROGRAM = (
    "Save the program with torch.export.save(torch.export.export(model, inputs), path) "
    "or torch.jit.script(model).save(path)"
)
_ARRAYS = "which holds arrays and no program. Open the model, and give this file as its inputs (--inputs)"
LEGACY_SAVE = re.compile(rb"\x80[\x02-\x05](?:\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", re.DOTALL)

_SIGNATURES = {
    rb"(?:\xef\xbb\xbf)?version https://git-lfs": "this is a Git LFS pointer and not the model; run `git lfs pull`",
    LEGACY_SAVE.pattern: (
        f"this is a torch.save file in the legacy format, which holds weights and no graph. {_SAVE_THE_PROGRAM}"
    ),
    rb"\x80[\x02-\x05]": f"this is a plain Python pickle, which holds no graph. {_SAVE_THE_PROGRAM}",
    rb"\x93NUMPY": f"this is a numpy .npy file, {_ARRAYS}",
    rb".{4}\x00{4}\{\s*\"": f"this is a safetensors file, which holds weights and no graph. {_SAVE_THE_PROGRAM}",
    rb"GGUF": f"this is a GGUF file, which holds weights and no graph. {_SAVE_THE_PROGRAM}",
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": f"this is an ONNX model, not a PyTorch one. {_SAVE_THE_PROGRAM}",
    rb".{4}TFL3": f"this is a TensorFlow Lite model, not a PyTorch one. {_SAVE_THE_PROGRAM}",
    rb".{4}ET[0-9]{2}": "this is an ExecuTorch program; open the .pt2 that it was lowered from",
    rb".{4}PTMF": "this is a mobile flatbuffer, which holds bytecode only; open the model that torch.jit.save wrote",
    rb"\x89HDF": f"this is an HDF5 file, not a PyTorch program. {_SAVE_THE_PROGRAM}",
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar": (
        "this is a compressed file or a tar archive; unpack it and open the model inside"
    ),
}
_PAGE = re.compile(r"\s*<(?:!doctype html|html)", re.IGNORECASE)
_MODEL_NAME = re.compile(r".*\.(?:pt|pt2|pth|ptl|ir)")


def by_signature(head: bytes) -> str | None:
    """What the first bytes give away."""
    return next((what for pattern, what in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def of_text(text: str) -> str:
    if not text.strip():
        return "the text is empty"
    if _PAGE.match(text):
        return "this is a web page, as a failed download leaves behind; download the model again"
    if "graph():" in text or "placeholder[" in text:
        return "this is a printed FX graph, which lacks types and weights; give the text of print_readable() instead"
    return "this text holds neither a graph, which starts with `graph(%`, nor a TorchScript function"


def of_zip(archive: Archive) -> str:
    names = archive.names
    if not names:
        return "this zip is empty"
    if all(name.endswith(".npy") for name in names):
        return f"this is a numpy .npz file, {_ARRAYS}"
    if ".data/extern_modules" in archive:
        return f"this is a torch.package archive, whose code is Python. {_SAVE_THE_PROGRAM}"
    if "model.json" in archive:
        return "this is a TorchScript archive of PyTorch 1.2 or older; load it and save it again with a later release"
    if "data.pkl" in archive:
        return _of_saved_value(archive)
    if inside := next(filter(_MODEL_NAME.fullmatch, names), None):
        return f"this is an ordinary zip; unpack it and open {inside}"
    return "this zip is neither a TorchScript archive nor an exported program"


def _of_saved_value(archive: Archive) -> str:
    try:
        value = read_pickle(archive, "data.pkl")
    except ForeignGlobalError as error:
        if error.name.startswith("__torch__."):
            return "this TorchScript archive is incomplete: its code is missing"
        is_module = b"_modules" in archive.read("data.pkl")
        what = "a pickled nn.Module" if is_module else "a checkpoint of weights or other Python objects"
        return f"this is {what} from torch.save: it names {error.name}, and holds no graph. {_SAVE_THE_PROGRAM}"
    if isinstance(value, dict) and tensors_in(value):
        return f"this is a state dict or checkpoint from torch.save: weights, with no graph. {_SAVE_THE_PROGRAM}"
    return f"this is a torch.save file, {_ARRAYS}"
