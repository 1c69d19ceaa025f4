import numpy as np
import pytest

from inspector.analysis.memory_map import memory_map
from inspector.errors import RunError
from tests.pipelines import outputs, program_of, tensor

PLANNED = """
graph(%x : Float(4)):
  %a : Float(4) = aten::sin[offsets=[0], bytes=[16]](%x)
  %b : Float(4) = prim::Delegate[backend="Mine", offsets=[OFFSET], bytes=[16]]()
    block0():
      %c : Float(4) = aten::cos(%a)
      %d : Float(4) = aten::exp(%c)
      -> (%d)
  return (%b)
"""


def test_a_delegate_runs_its_nodes_and_needs_its_operands_to_the_end():
    program, x = program_of(PLANNED.replace("OFFSET", "16")), tensor(4)
    np.testing.assert_allclose(outputs(program, [x])["output_0"], np.exp(np.cos(np.sin(x.array))), rtol=1e-5)
    assert memory_map(program).lower_bound == 32


def test_a_delegate_may_not_write_over_its_operand():
    with pytest.raises(RunError, match="output %b overlap the input %a"):
        outputs(program_of(PLANNED.replace("OFFSET", "0")), [tensor(4)])
