"""Every kernel against PyTorch's own samples: values, dtypes, sizes, strides, aliasing, errors and shape rules."""

import pytest

from tests.oracle.opinfo.replaying import INFOS, replay
from tests.oracle.opinfo.shortfalls import reason_for


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_samples_agree_with_pytorch(info):
    outcome = replay(info)
    if not outcome.calls:
        pytest.skip("its samples call no operator that has a kernel")
    new = sorted(str(fault) for fault in outcome.faults if not reason_for(fault))
    if new:
        pytest.fail("\n".join(new), pytrace=False)
