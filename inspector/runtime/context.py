"""What a kernel may need to know of the run that calls it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

Engine = Literal["fbgemm", "qnnpack"]


@dataclass
class Context:
    """A kernel gets this by having a parameter called `context`."""

    engine: Engine = "fbgemm"
    seed: int = 0
    messages: list[str] = field(default_factory=list)
    """What the program printed, and warnings."""
    borrowed: dict[str, str] = field(default_factory=dict)
    """The operators that something other than our kernels has run, each with who ran it."""

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(self.seed)
