"""Options for the whole suite. Tests under tests/oracle compare with live PyTorch and run only with --oracle."""

import os
from pathlib import Path

from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ORACLE = Path(__file__).parent / "oracle"


def pytest_addoption(parser):
    parser.addoption(
        "--oracle", action="store_true", help="run the tests that compare with live PyTorch, and no others"
    )


def pytest_ignore_collect(collection_path, config):
    if collection_path.name.startswith("test_") and (ORACLE in collection_path.parents) != config.getoption("oracle"):
        return True
    return None
