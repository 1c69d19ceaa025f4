"""The simulated devices beside a real GPU, on PyTorch's OpInfo samples."""

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a CUDA device")


def test_a_call_that_works_on_a_real_gpu_gives_the_same_devices_here():
    from tests.oracle.opinfo.placing import Placing, on_real_gpu
    from tests.oracle.opinfo.samples import INFOS

    mode = Placing(on_real_gpu)
    mode.run(INFOS)
    lenient = [call for call, (theirs, _) in mode.disagreements.items() if theirs == "raises"]
    print(f"{mode.tried.total()} placements, of which {len(lenient)} raise only on the real device")
    assert mode.tried.total() > 5000
    assert {call: found for call, found in mode.disagreements.items() if call not in lenient} == {}
