"""The known differences from PyTorch, which shortfalls.toml lists with their reasons."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

SHORTFALLS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["shortfall"]


def reason_for(fault):
    for entry in SHORTFALLS:
        is_named = any(fnmatchcase(fault.operator, f"{name}.*") for name in entry["operators"].split())
        if (
            is_named
            and fault.aspect in entry["aspects"].split()
            and fault.dtype in entry.get("dtypes", fault.dtype).split()
        ):
            return entry["reason"]
    return None
