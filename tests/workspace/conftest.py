import pytest

from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import steps


@pytest.fixture
def request_():
    return Request((example_named("conv-bn").path,))


@pytest.fixture
def work(request_):
    """The classifier after `freeze`, standing at the start."""
    work = Investigation(request_)
    steps.record(work, lambda message: None)
    work.seek(0)
    return work


@pytest.fixture
def folds(work):
    return [number for number, step in enumerate(work.journal.steps, 1) if step.tensors]
