"""The facts of device propagation, and the common-device rule over them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from inspector.ir.device import CPU, MKLDNN, Device
from inspector.ir.graph import Value
from inspector.ir.tensor import Tensor
from inspector.ir.values import walk
from inspector.runtime.placement import Role


class Certainty(Enum):
    """PyTorch's analysis calls all but the first of these unknown."""

    KNOWN = "known"
    UNKNOWN = "no information"
    VARIES = "differs by path"
    LIKELY_CONFLICT = "conflict unless rank 0"
    CONFLICT = "conflict: will raise"


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where a tensor may be, which device a `Device` value may name, or where all in a container may be."""

    certainty: Certainty
    devices: frozenset[Device] = frozenset()

    @property
    def device(self) -> Device | None:
        """The device, if it is certain."""
        return next(iter(self.devices), None) if self.certainty is Certainty.KNOWN else None

    @property
    def is_bounded(self) -> bool:
        """Whether it is surely on one of `devices`."""
        return self.certainty in (Certainty.KNOWN, Certainty.VARIES)

    def __str__(self) -> str:
        names = sorted(map(str, self.devices))
        if self.is_bounded:
            return " or ".join(names)
        return "unknown" if self.certainty is Certainty.UNKNOWN else " against ".join(names)


NOWHERE = Whereabouts(Certainty.KNOWN)
"""For what holds no tensor, such as an int or None."""
ANYWHERE = Whereabouts(Certainty.UNKNOWN)


@cache
def on(device: Device | None) -> Whereabouts:
    return Whereabouts(Certainty.KNOWN, frozenset([device])) if device else ANYWHERE


def whereabouts_of(held: Any) -> Any:
    """The fact for a value that is at hand."""
    if isinstance(held, list | tuple):
        return type(held)(map(whereabouts_of, held))
    parts = [part.device if isinstance(part, Tensor) else part for _, part in walk(held)]
    return summary([on(part) for part in parts if isinstance(part, Device)])


def summary(fact: Any) -> Whereabouts:
    """One fact for all that a list or tuple of facts holds."""
    if isinstance(fact, Whereabouts):
        return fact
    total = NOWHERE
    for item in fact:
        total = either(total, summary(item))
    return total


def either(a: Any, b: Any) -> Any:
    """What is known of a value that is one of two."""
    if a is b or b is NOWHERE:
        return a
    if a is NOWHERE:
        return b
    if isinstance(a, list | tuple) and type(a) is type(b) and len(a) == len(b):
        return type(a)(map(either, a, b))
    a, b = summary(a), summary(b)
    if not (a.is_bounded and b.is_bounded):
        return ANYWHERE
    devices = a.devices | b.devices
    return (
        a if devices == a.devices else Whereabouts(Certainty.VARIES if len(devices) > 1 else Certainty.KNOWN, devices)
    )


class Operand(NamedTuple):
    value: Value
    where: Whereabouts
    rank: int | None
    role: Role = Role.SCALAR

    @property
    def may_be_on_cpu(self) -> bool:
        return not self.where.is_bounded or any(device.kind == "cpu" for device in self.where.devices)

    def is_exempt(self, leader: Operand) -> bool:
        """Whether it has no say in the result's device. An unknown rank never counts as 0."""
        if self.role in (Role.INDEX, Role.HOST):
            return self.may_be_on_cpu
        is_on_cpu = self.where.device is not None and self.where.device.kind == "cpu"
        return is_on_cpu and self.role.exempts(self.rank, MKLDNN in leader.where.devices)

    @property
    def may_be_exempt(self) -> bool:
        return self.role is Role.SCALAR and not self.rank and self.may_be_on_cpu


def common_device(operands: Sequence[Operand]) -> tuple[Whereabouts, str, list[Operand]]:
    """The result's whereabouts, the reason, and the operands that decide it."""
    deciding = [operand for operand in operands if not operand.is_exempt(operands[0])]
    if strayed := next((operand for operand in deciding if operand.role is Role.HOST), None):
        reason = f"needs {strayed.value!r} on the CPU but gets it on {strayed.where}, so it raises"
        return Whereabouts(Certainty.CONFLICT, strayed.where.devices | {CPU}), reason, [strayed]
    if not deciding:
        return (
            on(CPU),
            "has only CPU tensors of rank 0" if operands else "makes a tensor on the default device",
            [*operands],
        )
    distinct = list({(operand.where, operand.may_be_exempt): operand for operand in deciding}.values())
    clashes = [pair for pair in combinations(distinct, 2) if _never_together(*pair)]
    for a, b in sorted(clashes, key=lambda pair: pair[0].may_be_exempt or pair[1].may_be_exempt):
        clash = f"gets {a.value!r} on {a.where} and {b.value!r} on {b.where}, so it raises"
        if a.may_be_exempt or b.may_be_exempt:
            certainty, clash = Certainty.LIKELY_CONFLICT, f"{clash} unless the one on the CPU has rank 0"
        else:
            certainty = Certainty.CONFLICT
        return Whereabouts(certainty, a.where.devices | b.where.devices), clash, [a, b]
    if lost := [operand for operand in deciding if not operand.where.is_bounded]:
        return ANYWHERE, f"gets {lost[0].value!r}, whose device is not known", lost
    where = summary([operand.where for operand in deciding])
    if where.device is None and all(operand.where.device for operand in deciding):
        return ANYWHERE, f"gets tensors on {where}, which may be one device under two names", deciding
    exempt = "".join(dict.fromkeys(f"; {operand.role.value}" for operand in operands if operand not in deciding))
    return where, f"takes the device that its tensor arguments share{exempt}", deciding


def _never_together(a: Operand, b: Operand) -> bool:
    if not (a.where.is_bounded and b.where.is_bounded):
        return False
    return {device.resolved() for device in a.where.devices}.isdisjoint(device.resolved() for device in b.where.devices)
