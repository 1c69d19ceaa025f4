"""Every kernel against PyTorch's own samples: values, dtypes, sizes, strides, aliasing, errors and shape rules."""

import pytest

from tests.oracle.opinfo.samples import (
    DIFFERENTIABLE,
    INFOS,
    REFERENCES,
    replay,
    replay_backward,
    replay_every_overload,
    replay_primitives,
)
from tests.oracle.opinfo.shortfalls import fail_on_new


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_samples_agree_with_pytorch(info):
    outcome = replay(info)
    if not outcome.calls:
        pytest.skip("its samples call no operator that has a kernel")
    fail_on_new(outcome.faults, info.full_name)


@pytest.mark.parametrize("info", DIFFERENTIABLE, ids=lambda info: info.full_name)
def test_backward_operators_agree_with_pytorch(info):
    outcome = replay_backward(info)
    if not outcome.calls:
        pytest.skip("its gradient needs no backward operator that has a kernel")
    fail_on_new(outcome.faults, info.full_name)


@pytest.mark.parametrize("info", REFERENCES, ids=lambda info: info.full_name)
def test_primitives_agree_with_pytorch(info):
    outcome = replay_primitives(info)
    if not outcome.calls:
        pytest.skip("its samples call no primitive")
    fail_on_new(outcome.faults, info.full_name)


def test_most_overloads_are_reached_through_a_sample_a_twin_or_their_schema():
    outcome = replay_every_overload()
    print(f"{len(outcome.calls):,} overloads are reached")
    fail_on_new(outcome.faults, samples=None)
    assert len(outcome.calls) >= 2000
