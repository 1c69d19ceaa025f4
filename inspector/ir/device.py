"""Devices. They are simulated: a tensor carries one, and all arithmetic is numpy on the CPU."""

from __future__ import annotations

import re
from dataclasses import dataclass

from inspector.errors import InspectorError

DEVICE_KINDS = ("cpu", "cuda", "vulkan", "mkldnn", "meta", "mps", "xpu", "xla", "hip", "hpu", "metal", "mtia")


@dataclass(frozen=True, slots=True)
class Device:
    """As in PyTorch's analysis, indices are compared strictly: `cuda` is not `cuda:0`."""

    kind: str
    index: int | None = None

    def __str__(self) -> str:
        return self.kind if self.index is None else f"{self.kind}:{self.index}"

    @staticmethod
    def parse(text: str) -> Device:
        match = re.fullmatch(r"([a-z]+)(?::([0-9]{1,4}))?", text)
        if not match or match[1] not in DEVICE_KINDS:
            raise InspectorError(f"{text!r} is not a device; use cpu, cuda, cuda:N, vulkan, mkldnn or meta")
        return Device(match[1], int(match[2]) if match[2] else None)

    def resolved(self) -> Device:
        """The device that a run really uses: with no index given, the first of its kind."""
        return Device(self.kind) if self.index == 0 else self

    def reported(self) -> Device:
        """What `x.device` says of a tensor here. An accelerator always has an index, and MKLDNN is only a layout."""
        if self.kind in ("cpu", "mkldnn"):
            return CPU
        return self if self.kind in ("meta", "vulkan", "metal") else Device(self.kind, self.index or 0)


CPU = Device("cpu")
CUDA = Device("cuda")
MKLDNN = Device("mkldnn")
