"""The device rules. The interpreter applies them to real tensors, and device propagation to what it knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from inspector.errors import RunError
from inspector.ir.device import CPU, CUDA, MKLDNN, Device
from inspector.ir.schema import Argument, Schema
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in


class Placement(Enum):
    """Where an operator's results go, unless it is given a device as an argument."""

    COMMON = "takes the device that its tensor arguments share"
    FIRST = "keeps the device of its first argument"
    SECOND = "takes the device of its second argument"
    EACH = "leaves each tensor where it is"
    CPU = "moves its argument to the CPU"
    CUDA = "moves its argument to CUDA"
    MKLDNN = "converts its argument to MKLDNN"
    DENSE = "brings an MKLDNN tensor back to the CPU"
    ANYWHERE = "returns no new tensor and takes tensors on any device"


FIXED_DEVICES = {Placement.CPU: CPU, Placement.CUDA: CUDA, Placement.MKLDNN: MKLDNN}


class Role(Enum):
    """When an argument may be on the CPU although the others are not."""

    STRICT = "never"
    SCALAR = "a CPU tensor of rank 0 may join any other"
    INDEX = "indices may stay on the CPU"
    WEIGHT = "dense weights serve an MKLDNN input"
    HOST = "its lengths stay on the CPU"

    def exempts(self, rank: int | None, is_beside_mkldnn: bool) -> bool:
        """Whether a CPU tensor in this role takes no part in choosing the device."""
        if self is Role.SCALAR:
            return rank == 0
        return is_beside_mkldnn if self is Role.WEIGHT else self is not Role.STRICT


@dataclass(frozen=True, slots=True)
class Shared:
    """The common-device rule, with exceptions. Each field lists the names of the arguments in that role; `*` is all."""

    scalars: str = ""
    indices: str = ""
    weights: str = ""
    on_host: str = ""
    host_results: tuple[int, ...] = ()
    """The positions of the results that are always on the CPU."""

    def role_of(self, argument: Argument) -> Role:
        fields = self.on_host, self.indices, self.weights, self.scalars
        for role, names in zip((Role.HOST, Role.INDEX, Role.WEIGHT, Role.SCALAR), fields, strict=True):
            if argument.name in names.split() or (names == "*" and not argument.is_written):
                return role
        return Role.STRICT


POINTWISE = Shared(scalars="*")
LAYER = Shared(weights="weight bias running_mean running_var")


@dataclass(frozen=True)
class DeviceRule:
    """A declared rule, as it applies to one schema."""

    placement: Placement
    roles: tuple[Role, ...] = ()
    """One for each argument. Without any, all are scalars."""
    host_results: tuple[int, ...] = ()

    @staticmethod
    def of(declared: Placement | Shared, schema: Schema) -> "DeviceRule":
        shared = declared if isinstance(declared, Shared) else Shared()
        placement = declared if isinstance(declared, Placement) else Placement.COMMON
        roles = tuple(map(shared.role_of, schema.arguments))
        if "same_device" in schema.tags:
            roles = tuple(Role.STRICT if role is Role.SCALAR else role for role in roles)
        return DeviceRule(placement, roles, shared.host_results)

    @cached_property
    def places_results(self) -> bool:
        return self.placement not in (Placement.ANYWHERE, Placement.EACH)

    def role_at(self, position: int) -> Role:
        return self.roles[position] if position < len(self.roles) else Role.SCALAR

    def place(self, arguments: Sequence[Any]) -> Device:
        """The device of the results of one call."""
        if self.placement is Placement.COMMON:
            return CPU if _all_on_cpu(arguments) else self._common_device(arguments)
        if self.placement in FIXED_DEVICES:
            return FIXED_DEVICES[self.placement]
        leader = tensors_in(arguments[self.placement is Placement.SECOND])
        device = leader[0].device if leader else CPU
        return CPU if self.placement is Placement.DENSE and device == MKLDNN else device

    def _common_device(self, arguments: Sequence[Any]) -> Device:
        device = None
        for position, argument in enumerate(arguments):
            role = self.role_at(position)
            for tensor in tensors_in(argument):
                if tensor.device.kind == "cpu" and role.exempts(tensor.rank, device == MKLDNN):
                    continue
                if role is Role.HOST:
                    raise RunError(f"the lengths must be on the CPU, not on {tensor.device} (devices are simulated)")
                device = device or tensor.device
                if device.resolved() != tensor.device.resolved():
                    raise RunError(
                        f"expected all tensors on one device, but found {device} and {tensor.device} "
                        "(devices are simulated)"
                    )
        return device or CPU


def _all_on_cpu(values: Sequence[Any]) -> bool:
    """Nearly every call is such a one, so this is written for speed."""
    for value in values:
        if isinstance(value, Tensor):
            if value.device.kind != "cpu":
                return False
        elif type(value) is list and value and type(value[0]) is not int and not _all_on_cpu(value):
            return False
    return True


LENIENT = DeviceRule(Placement.COMMON)
"""For an operator whose rule is not known: only what no operator takes is a conflict."""
