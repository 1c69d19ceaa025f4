import pytest


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("ignore:.*is deprecated"))
