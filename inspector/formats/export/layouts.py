"""Where each release keeps the graph, the weights and the sample inputs."""

import json
import re
from dataclasses import dataclass
from typing import Any

from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.export.encoding import Json, device_of, dtype_of
from inspector.formats.export.symbols import Symbols
from inspector.formats.pickle_globals import SavedStorage, checked_tensor
from inspector.formats.pickles import ForeignGlobalError, read_pickle
from inspector.formats.tensor_subclasses import KNOWN
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object

Weight = Tensor | Object
"""An object is a tensor subclass."""

_SCHEMA = 8
_FLAT = "serialized_exported_program.json"
_MODEL = re.compile(r"models/([^/]+)\.json")
_RELEASES = {5: "2.4", 7: "2.5"}


@dataclass(frozen=True)
class Package:
    """One exported program of an archive."""

    archive: Archive
    name: str | None
    """None in the flat layout of 2.6 and 2.7."""
    program: Json

    def weights(self) -> dict[str, Weight]:
        """Parameters, buffers and constants by their paths. Those that were saved without usable data are absent."""
        if self.name is None:
            return self._saved_dict("serialized_state_dict.pt") | self._saved_dict("serialized_constants.pt")
        found: dict[str, Weight] = {}
        for kind in ("weights", "constants"):
            config = f"data/{kind}/{self.name}_{kind}_config.json"
            if config in self.archive:
                found |= self._payloads(f"data/{kind}", _json(self.archive, config)["config"])
            else:  # 2.8 has one `torch.save` file of each kind.
                found |= self._saved_dict(f"data/{kind}/{self.name}.pt")
        return found

    def samples(self) -> Any:
        """The positional and the keyword arguments, or None."""
        name = f"data/sample_inputs/{self.name}.pt" if self.name else "serialized_example_inputs.pt"
        return self._saved(name) if name in self.archive else None

    def _saved(self, name: str) -> Any:
        return read_pickle(self.archive.nested(name), "data.pkl") if self.archive.view(name) else None

    def _saved_weights(self, name: str) -> Any:
        try:
            return self._saved(name)
        except ForeignGlobalError as error:
            if b"_rebuild_wrapper_subclass" not in self.archive.nested(name).read("data.pkl"):
                raise
            raise InspectorError(
                f"a weight is a tensor subclass that needs {error.name}, and only torchao's {' and '.join(KNOWN)} can "
                "be read; saving the program after run_decompositions() leaves plain tensors in its place"
            ) from error

    def _saved_dict(self, name: str) -> dict[str, Weight]:
        return {
            path: value
            for path, value in (self._saved_weights(name) or {}).items()
            if isinstance(value, Tensor | Object)
        }

    def _payloads(self, folder: str, config: Json) -> dict[str, Weight]:
        # Tied weights are one tensor under two names.
        distinct: dict[str, Weight | None] = {}
        found = {}
        for path, payload in config.items():
            key = repr((payload["path_name"], payload["tensor_meta"]))
            if key not in distinct:
                distinct[key] = self._payload(f"{folder}/{payload['path_name']}", payload)
            if tensor := distinct[key]:
                found[path] = tensor
        return found

    def _payload(self, entry: str, payload: Json) -> Weight | None:
        meta = payload["tensor_meta"]
        dtype = meta and dtype_of(meta["dtype"])
        if not dtype or meta["device"]["type"] == "meta":
            return None
        if payload["use_pickle"]:
            value = self._saved_weights(entry)
            return value if isinstance(value, Tensor | Object) else None
        saved = SavedStorage(self.archive.storage(entry, dtype), dtype, device_of(meta["device"]))
        size_of = Symbols({}).size
        sizes, strides = ([size_of(size) for size in meta[key]] for key in ("sizes", "strides"))
        if not saved.storage.size and 0 not in sizes:  # A fake tensor is saved as an empty entry.
            return None
        return checked_tensor(saved, size_of(meta["storage_offset"]), sizes, strides)


def open_package(archive: Archive, entry: str | None) -> Package:
    names = [found[1] for name in archive.names if (found := _MODEL.fullmatch(name))]
    if not names and _FLAT not in archive:
        compiled = any(name.startswith("data/aotinductor/") for name in archive.names)
        raise InspectorError(
            "this package holds code compiled by AOTInductor and no graph; open the file that torch.export.save wrote"
            if compiled
            else "the archive is incomplete: it holds no exported program"
        )
    if entry not in (None, "forward", *names):
        raise InspectorError(f"there is no entry {entry}; it has {', '.join(names if len(names) > 1 else ['forward'])}")
    name = entry if entry in names else "model" if "model" in names else next(iter(names), None)
    program = _json(archive, f"models/{name}.json" if name else _FLAT)
    _require_known_version(program)
    return Package(archive, name, program)


def _json(archive: Archive, name: str) -> Json:
    try:
        return json.loads(archive.read(name))
    except ValueError as error:
        raise InspectorError(f"the entry {name} is damaged: {error}") from None


def _require_known_version(program: Json) -> None:
    version = program["schema_version"]
    major, minor = (version["major"], version["minor"]) if isinstance(version, dict) else (version, 0)
    if major != _SCHEMA:
        release = program.get("torch_version") or _RELEASES.get(major, "2.3 or older")
        way_out = "export it again with PyTorch 2.6 or later" if major < _SCHEMA else "look for a newer Pass Inspector"
        raise InspectorError(
            f"this program was exported by PyTorch {release} with schema version {major}.{minor}, "
            f"and only schema version {_SCHEMA} is read; {way_out}"
        )
