"""Copies of live tensors that keep their strides, and share memory where the originals do."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from inspector.bridge.inductor.log import Modes
from inspector.errors import InspectorError

_NUMBERS = (bool, int, float, complex, str, type(None), torch.dtype, torch.device)


def is_plain(value: Any) -> bool:
    """Whether it is an ordinary tensor, with elements in a storage."""
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.layout != torch.strided:
        return False
    return not (value.is_meta or value.is_nested or value.is_quantized) and torch._C._has_storage(value)


def address_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


@contextmanager
def unobserved() -> Iterator[None]:
    """Neither autograd nor a mode of the user's sees what is done to tensors here."""
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.inference_mode(False), torch.no_grad():
        yield


class Vault:
    """Its copies are never written to, so a storage that has not changed since it was last copied is held once."""

    def __init__(self) -> None:
        self._latest: dict[int, Any] = {}

    def copy(self, values: Iterable[Any]) -> list[Any]:
        with unobserved():
            return _copies(values, self.storage)

    def storage(self, storage: Any) -> Any:
        known = self._latest.get(storage._cdata)
        if known is None or not has_same_bytes(known, storage):
            known = self._latest[storage._cdata] = storage.clone()
        return known


def writable(values: Iterable[Any], requires_grad: bool = True) -> list[Any]:
    """Without `requires_grad` no copy does, so a graph may write to any."""
    with unobserved():
        copies = _copies(values, lambda storage: storage.clone())
        return [each.requires_grad_(False) if is_plain(each) and not requires_grad else each for each in copies]


def has_same_bytes(a: Any, b: Any) -> bool:
    dtype = torch.int64 if a.nbytes() % 8 == 0 else torch.uint8
    views = (torch.empty(0, dtype=dtype, device=each.device).set_(each) for each in (a, b))
    return a.nbytes() == b.nbytes() and a.device == b.device and bool(torch.equal(*views))


def _copies(values: Iterable[Any], copy_storage: Any) -> list[Any]:
    storages: dict[int, Any] = {}
    tensors: dict[int, Any] = {}

    def copy(value: Any) -> Any:
        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            return value.node.hint
        if isinstance(value, _NUMBERS):
            return value
        if not is_plain(value):
            raise InspectorError(f"a {_kind_of(value)} cannot be recorded")
        if id(value) not in tensors:
            if (address := address_of(value)) not in storages:
                storages[address] = copy_storage(value.untyped_storage())
            made = torch.empty(0, dtype=value.dtype, device=value.device)
            made.set_(storages[address], value.storage_offset(), value.shape, value.stride())
            made = made.conj() if value.is_conj() else made
            made = torch._neg_view(made) if value.is_neg() else made
            tensors[id(value)] = made.requires_grad_(value.requires_grad)
        return tensors[id(value)]

    return list(map(copy, list(values)))


def _kind_of(value: Any) -> str:
    is_odd_tensor = type(value) in (torch.Tensor, torch.nn.Parameter)
    return "tensor without an ordinary storage" if is_odd_tensor else type(value).__name__


def current_modes() -> Modes:
    devices = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    autocast = tuple((device, torch.get_autocast_dtype(device)) for device in devices)
    return Modes(torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocast)


@contextmanager
def in_modes(modes: Modes) -> Iterator[None]:
    """The random state is put back afterwards, so two runs in these draw the same numbers."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.inference_mode(modes.inference))
        stack.enter_context(torch.set_grad_enabled(modes.grad))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        for device, dtype in modes.autocast:
            stack.enter_context(torch.autocast(device, dtype))
        yield
