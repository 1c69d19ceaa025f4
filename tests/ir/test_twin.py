import pytest

from inspector.ir.printer import print_graph
from inspector.ir.twin import Twin
from inspector.ir.verifier import verify
from tests.layout.drawings import example
from tests.pipelines import journal_of


def state(program):
    return print_graph(program.graph), {id_: repr(held.slots) for id_, held in program.objects.items()}


@pytest.mark.parametrize("passes", ["freeze", "mobile"])
def test_a_twin_goes_to_any_position_and_leaves_the_original_alone(passes):
    journal = journal_of(example().program, passes)
    count = len(journal.steps)
    positions, states = (0, count, 2, count // 3), []
    for position in positions:
        journal.seek(position)
        states.append(state(journal.program))
    journal.seek(count // 2)
    twin, untouched = Twin(journal), state(journal.program)
    for position, expected in zip(positions, states, strict=True):
        twin.seek(position)
        verify(twin.program)
        assert state(twin.program) == expected and state(journal.program) == untouched
