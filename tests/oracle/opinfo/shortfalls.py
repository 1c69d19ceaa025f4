"""The known differences from PyTorch, which shortfalls.toml lists with their reasons."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

SHORTFALLS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["shortfall"]


def reason_for(fault, samples=""):
    for entry in SHORTFALLS:
        is_named = any(
            fnmatchcase(fault.operator, name if "." in name else f"{name}.*") for name in entry["operators"].split()
        )
        if (
            is_named
            and ("samples" not in entry or samples is None or samples in entry["samples"].split())
            and fault.aspect in entry["aspects"].split()
            and fault.dtype in entry.get("dtypes", fault.dtype).split()
        ):
            return entry["reason"]
    return None


def fail_on_new(faults, samples=""):
    if new := sorted(str(fault) for fault in faults if not reason_for(fault, samples)):
        pytest.fail("\n".join(new), pytrace=False)
