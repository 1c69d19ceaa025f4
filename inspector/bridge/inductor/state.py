"""What a call may change in a live model, saved so that every run starts from the same and the user's is left alone."""

import copy
import inspect
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from inspector.bridge.inductor.copies import Vault, address_of, has_same_bytes, is_plain, unobserved, writable
from inspector.bridge.inductor.outcomes import leaves

_CONTAINERS = (dict, list, set)


def reachable(model: Any, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """A module itself, with an empty name; or what a function refers to, under its variable's name."""
    model = getattr(model, "_orig_mod", model)
    if isinstance(model, torch.nn.Module):
        yield "", model
    elif depth and callable(model):
        model = inspect.unwrap(model)
        named = {str(at): each for at, each in enumerate(getattr(model, "args", ()))}
        named[""] = getattr(model, "__self__", None)
        if inspect.isfunction(function := getattr(model, "__func__", getattr(model, "func", model))):
            with suppress(ValueError):  # A variable that has no value yet.
                found = inspect.getclosurevars(function)
                named |= {**found.globals, **found.nonlocals}
        for name, held in named.items():
            held = getattr(held, "_orig_mod", held)
            if isinstance(held, (torch.nn.Module, torch.Tensor, *_CONTAINERS)):
                yield name, held
            elif inspect.isfunction(held):
                yield from reachable(held, depth - 1)


class State:
    def __init__(self, model: Any, vault: Vault) -> None:
        self._vault, self._roots = vault, list(reachable(model))
        self._storages: dict[int, tuple[Any, Any]] = {}
        self._containers: dict[int, tuple[Any, Any]] = {}
        self._random = torch.get_rng_state(), random.getstate(), np.random.get_state()
        for _, root in self._roots:
            self._keep(root)

    def _keep(self, held: Any, depth: int = 0) -> None:
        if isinstance(held, torch.nn.Module):
            self._keep(vars(held))
        elif isinstance(held, _CONTAINERS) and id(held) not in self._containers and depth < 3:
            self._containers[id(held)] = held, copy.copy(held)
            for item in held.values() if isinstance(held, dict) else held:
                self._keep(item, depth + 1)
        else:
            self.keep_tensors([held])

    def keep_tensors(self, values: Iterable[Any]) -> None:
        for value in values:
            if is_plain(value) and address_of(value) not in self._storages:
                with unobserved():
                    storage = value.untyped_storage()
                    self._storages[address_of(value)] = storage, self._vault.storage(storage)

    def named_tensors(self) -> dict[str, Any]:
        """The parameters, buffers and other tensors that the model has now, by path."""
        named = {}
        for name, root in self._roots:
            if isinstance(root, torch.Tensor):
                named[name] = root
            for path, module in root.named_modules(prefix=name) if isinstance(root, torch.nn.Module) else ():
                for slot, held in (module._parameters | module._buffers | vars(module)).items():
                    if isinstance(held, torch.Tensor):
                        named[f"{path}.{slot}".replace("_orig_mod.", "").removeprefix(".")] = held
        return named

    def changed_tensors(self) -> dict[str, Any]:
        """A parameter is left out unless it was written to, as there are so many."""

        def is_unchanged(tensor: Any) -> bool:
            saved = self._storages.get(address_of(tensor)) if is_plain(tensor) else None
            return has_same_bytes(*saved) if saved else True

        with unobserved():
            named = self.named_tensors().items()
            return {path: t for path, t in named if not (isinstance(t, torch.nn.Parameter) and is_unchanged(t))}

    def counters(self) -> dict[str, int]:
        """The modules' public flags and whole numbers, by path. Dynamo sets these itself, outside any graph."""
        roots = ((name, root) for name, root in self._roots if isinstance(root, torch.nn.Module))
        return {
            f"{path}.{slot}".replace("_orig_mod.", "").removeprefix("."): held
            for name, root in roots
            for path, module in root.named_modules(prefix=name)
            for slot, held in vars(module).items()
            if isinstance(held, int) and not slot.startswith("_")
        }

    @property
    def has_drawn(self) -> bool:
        return not torch.equal(self._random[0], torch.get_rng_state())

    def restore(self) -> None:
        for container, saved in self._containers.values():
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(saved)
        with unobserved():
            for storage, saved in self._storages.values():
                if not has_same_bytes(storage, saved):
                    if storage.nbytes() != saved.nbytes():
                        storage.resize_(saved.nbytes())
                    storage.copy_(saved)
        torch.set_rng_state(self._random[0])
        random.setstate(self._random[1])
        np.random.set_state(self._random[2])


def copy_of_arguments(arguments: Any, wants_gradients: bool) -> Any:
    """Tensors keep their strides, what they share, and marks such as `mark_dynamic`'s."""
    given = [leaf for _, leaf in leaves(arguments, "") if is_plain(leaf)]
    # AOT asks a view for its base, so the copy of a view must be one too.
    views = [each for each in given if each._base is not None and is_plain(each._base)]
    views = [each for each in views if each._base.dtype == each.dtype and _is_dense(each._base)]
    tensors = [*(view._base for view in views), *given]
    memo: dict[int, Any] = {id(leaf): leaf for leaf in _callables(arguments)}
    for tensor, made in zip(tensors, writable(tensors), strict=True):
        with torch.enable_grad():
            if isinstance(tensor, torch.nn.Parameter):
                made = torch.nn.Parameter(made, tensor.requires_grad)
            elif any(tensor is view for view in views) and tensor.requires_grad == tensor._base.requires_grad:
                made = memo[id(tensor._base)].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
            elif tensor.grad_fn or (wants_gradients and made.is_floating_point() and not made.requires_grad):
                made = made.requires_grad_().clone()  # It is no leaf, so the model may write to it.
        vars(made).update(vars(tensor))
        memo.setdefault(id(tensor), made)
    return copy.deepcopy(arguments, memo)


def _is_dense(tensor: Any) -> bool:
    """Whether it is all of its storage, so that a clone of it has the same layout."""
    return bool(tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes())


def _callables(arguments: Any) -> list[Any]:
    return [leaf for leaf in torch.utils._pytree.tree_leaves(arguments) if callable(leaf)]
