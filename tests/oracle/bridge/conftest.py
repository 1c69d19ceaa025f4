import builtins

import pytest


@pytest.fixture(autouse=True, scope="session")
def plain_imports():
    """pytest-qt loads PySide6, whose hook on `import` Dynamo cannot trace in PyTorch 2.6."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "__import__", getattr(builtins, "__orig_import__", builtins.__import__))
        yield


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("ignore:.*is deprecated"))
