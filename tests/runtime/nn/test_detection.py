"""torchvision's operators. The expected values are those of torchvision 0.29."""

import numpy as np
import pytest

from tests.runtime.nn.calling import call

BOXES = np.array([[0, 0, 4, 4], [0, 2, 4, 6], [0, 4, 4, 8], [9, 9, 9, 9]], np.float32)


@pytest.mark.parametrize(
    ("scores", "threshold", "kept"),
    [([3, 2, 1, 0], 0.3, [0, 2, 3]), ([2, 3, 1, 4], 0.3, [3, 1]), ([2, 3, 1, 0], 0.4, [1, 0, 2, 3])],
)
def test_only_a_box_that_is_kept_suppresses_others(scores, threshold, kept):
    assert call("torchvision::nms", BOXES, np.array(scores, np.float32), threshold).array.tolist() == kept


def test_no_boxes_give_no_indices():
    assert call("torchvision::nms", BOXES[:0], np.zeros(0, np.float32), 0.5).sizes == (0,)


@pytest.mark.parametrize(("aligned", "bins"), [(False, [[4.5, 5.5], [6.875, 0]]), (True, [[2, 3], [9.875, 5.125]])])
def test_regions_are_sampled_and_what_lies_outside_counts_as_zero(aligned, bins):
    image = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    regions = np.array([[0, 0, 0, 4, 4], [0, 4, 4, 12, 12]], np.float32)
    assert call("torchvision::roi_align", image, regions, 0.5, 1, 2, 0, aligned).array[:, 0, 0].tolist() == bins
