"""These need torchao and ExecuTorch, which `scripts/test_stacks` installs."""

from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("torchao") and find_spec("executorch") else ["test_*.py"]


@pytest.fixture(autouse=True)
def seeded(tmp_path, monkeypatch):
    import torch

    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("ignore"))
