import pytest


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    """What a test draws must not depend on which tests ran before it in its process."""
    from tests.oracle.layers import NUMBERS

    NUMBERS.manual_seed(0)
