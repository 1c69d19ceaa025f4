"""The PyTorch panel."""

import pytest

from inspector.workspace.engine.examples import example_named
from tests.ui.user import User

WRONG_KERNEL = """
from inspector.plugin import kernel
@kernel("aten::tanh")
def tanh(x):
    return x.to_numpy() * 2
"""


@pytest.fixture
def user(qtbot, tmp_path):
    return User(qtbot, tmp_path / "window.ini")


def ask(user, action):
    user.window.menus.actions[action].trigger()
    user.qtbot.waitUntil(user.window.is_settled, timeout=120_000)
    user.look()
    return user.read("pytorch")


def test_our_freezing_and_our_kernels_beside_pytorchs(user):
    user.open(example_named("conv-bn").path)
    page = ask(user, "pytorch-pass")
    # Ours keeps the first check of the input's rank, which PyTorch drops on the assumption that it is 4.
    assert "differ in 5 nodes" in page and "Only here: RaiseException" in page and page.count("Same") == 2
    assert "The same as PyTorch's" in ask(user, "pytorch-kernels")


def test_a_wrong_kernel_is_named(user, tmp_path):
    (plugin := tmp_path / "kernels.py").write_text(WRONG_KERNEL)
    user.open(example_named("mlp").path, plugins=(plugin,))
    page = ask(user, "pytorch-kernels")
    assert "Different from PyTorch's: 1 of" in page and "tanh" in page.splitlines()[5]
