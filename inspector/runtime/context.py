"""What a kernel may need to know of the run that calls it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from inspector.ir.dtypes import DType

Engine = Literal["fbgemm", "qnnpack"]


@dataclass
class Context:
    """A kernel gets this by having a parameter called `context`."""

    engine: Engine = "fbgemm"
    seed: int = 0
    messages: list[str] = field(default_factory=list)
    """What the program printed, and warnings."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Those of the node that is being run. A few operators keep settings there."""
    autocast: dict[str, DType] = field(default_factory=dict)
    """The dtype of the autocast block in force, for each kind of device that has one."""
    borrowed: dict[str, str] = field(default_factory=dict)
    """The operators that something other than our kernels has run, each with who ran it."""

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(self.seed)
