import numpy as np
import pytest

from inspector.workspace.tensors.statistics import as_grid, statistics


def test_statistics_leave_out_and_count_what_is_not_finite():
    assert statistics(np.array([1, -3, np.nan, np.inf])) == (-3, 1, -1, 2, 2)
    assert statistics(np.array([np.nan])) == (0, 0, 0, 0, 1)


@pytest.mark.parametrize(
    ("shape", "grid"), [((), (1, 1)), ((5,), (1, 5)), ((1, 8, 3, 3), (8, 9)), ((100, 1000), (10, 50)), ((0, 4), (1, 0))]
)
def test_a_grid_fits_its_picture(shape, grid):
    assert as_grid(np.zeros(shape), 10, 50).shape == grid
