"""Every kernel against PyTorch's own samples: values, dtypes, sizes, strides, aliasing, errors and shape rules."""

import pytest

from tests.oracle.opinfo.samples import INFOS, replay
from tests.oracle.opinfo.shortfalls import fail_on_new


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_samples_agree_with_pytorch(info):
    outcome = replay(info)
    if not outcome.calls:
        pytest.skip("its samples call no operator that has a kernel")
    fail_on_new(outcome.faults, info.full_name)
