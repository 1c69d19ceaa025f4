"""The device rules. The interpreter applies them to real tensors, and device propagation to what it knows."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from inspector.errors import RunError
from inspector.ir.device import CPU, CUDA, MKLDNN, Device
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in


class Placement(Enum):
    """Where an operator's results go, unless it is given a device as an argument."""

    COMMON = "takes the device that its tensor arguments share"
    POINTWISE = "takes the device that its tensor arguments share, leaving aside rank-0 tensors on the CPU"
    FIRST = "keeps the device of its first argument"
    SECOND = "takes the device of its second argument"
    EACH = "leaves each tensor where it is"
    CPU = "moves its argument to the CPU"
    CUDA = "moves its argument to CUDA"
    MKLDNN = "converts its argument to MKLDNN"
    DENSE = "brings an MKLDNN tensor back to the CPU"
    ANYWHERE = "returns no new tensor and takes tensors on any device"


FIXED_DEVICES = {Placement.CPU: CPU, Placement.CUDA: CUDA, Placement.MKLDNN: MKLDNN}


def place(rule: Placement, arguments: Sequence[Any]) -> Device:
    """The device of the results of one call."""
    if rule in (Placement.COMMON, Placement.POINTWISE):
        return _common_device(tensors_in(arguments))
    if rule in FIXED_DEVICES:
        return FIXED_DEVICES[rule]
    leader = tensors_in(arguments[rule is Placement.SECOND])
    device = leader[0].device if leader else CPU
    return CPU if rule is Placement.DENSE and device == MKLDNN else device


def _common_device(tensors: Sequence[Tensor]) -> Device:
    device = None
    for tensor in tensors:
        if tensor.device is device or (not tensor.sizes and tensor.device.kind == "cpu"):
            continue  # A rank-0 CPU tensor may join tensors on any device.
        if device is None:
            device = tensor.device
        elif device.resolved() != tensor.device.resolved():
            raise RunError(
                f"expected all tensors on one device, but found {device} and {tensor.device} (devices are simulated)"
            )
    return device or CPU
