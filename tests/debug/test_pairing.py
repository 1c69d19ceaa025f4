import pickle

import numpy as np
import pytest

from inspector.bundled import RESOURCES
from inspector.debug.values.pairing import AT_END, fetch_pair, pair_values
from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from tests.debug.programs import function, nodes, optimized, stages, tensor

X = [tensor([-1, 2])]


def site(journal, kind):
    return (nodes(journal.program, kind)[0].output.id,)


def test_the_error_is_local_to_the_node_that_made_it_and_accumulates_after():
    journal = stages("return torch.exp(x.abs() + 1) * 2", "return torch.exp(x.abs() + 2) * 2")
    pairing = pickle.loads(pickle.dumps(pair_values(journal, 1, X)))
    before, wrong, after = (pairing.values[site(journal, f"aten::{name}")] for name in ("abs", "add", "mul"))
    assert pairing.first_divergence == wrong
    assert (before.accumulated.max_error, wrong.local.max_error, after.local.max_error) == (0, 1, 0)
    assert after.accumulated.max_error == pytest.approx(2 * (np.exp(4) - np.exp(3)))


def test_values_are_taken_before_later_writes():
    journal = stages("y = x * 2; y.relu_(); return y", "y = x * 3; y.relu_(); return y")
    eager, optimized_, difference = vars(fetch_pair(journal, 1, X, site(journal, "aten::mul"))).values()
    assert [t.array.tolist() for t in (eager, optimized_, difference)] == [[-2, 4], [-3, 6], [-1, 2]]


def test_a_lost_write_shows_at_the_first_reader():
    journal = stages("y = x * 2; y[0:1].zero_(); return y.neg()", "y = x * 2; return y.neg()")
    assert pair_values(journal, 1, X).first_divergence.site == site(journal, "aten::neg")


@pytest.mark.parametrize("pipeline", ["freeze", "fold-conv-bn", "mobile"])
def test_a_folded_convolution_pairs_with_the_batch_norm_inside_the_calls(pipeline):
    path = RESOURCES / "examples" / "conv-bn.pt"
    journal = optimized(load(path), pipeline)
    pairing = pair_values(journal, journal.position, choose_inputs(journal.program, path, InputSpec()).values)
    assert pairing.first_divergence is None
    assert 0 < max(value.accumulated.max_error for value in pairing.values.values()) < 1e-4
    if pipeline != "fold-conv-bn":
        assert len(pairing.values[site(journal, "aten::conv2d")].eager_site) > 1


def test_unrolled_copies_pair_with_the_trips_of_the_loop():
    journal = optimized(function("for i in range(3):\n    x = torch.sin(x)\nreturn x"), "unroll-loops")
    pairing = pair_values(journal, journal.position, X)
    copies = [pairing.values[node.output.id,] for node in nodes(journal.program, "aten::sin")]
    assert [(copy.visit, copy.accumulated.max_error) for copy in copies] == [(0, 0), (1, 0), (2, 0)]


def test_a_quantized_value_pairs_with_its_float_original():
    journal = stages("return x.neg()", "return torch.quantize_per_tensor(x, 0.3, 10, torch.quint8).dequantize().neg()")
    quantized = pair_values(journal, 1, X).values[site(journal, "aten::quantize_per_tensor")]
    assert quantized.accumulated.max_error == pytest.approx(0.1, rel=1e-4)


def test_a_made_up_value_has_no_pair():
    journal = stages("return x.neg()", "y = x.sin(); return x.neg()")
    assert pair_values(journal, 1, X).unpaired == [site(journal, "aten::sin")]
    with pytest.raises(InspectorError, match="no twin"):
        fetch_pair(journal, 1, X, site(journal, "aten::sin"))


def test_a_run_that_raises_keeps_what_it_computed():
    journal = stages("return (x * 2).view(2)", "return (x * 2).view(7)")
    pairing = pair_values(journal, 1, X)
    assert "aten::view" in pairing.stopped and site(journal, "aten::mul") in pairing.values


def test_values_that_were_matched_by_mistake_do_not_diverge():
    pairing = pair_values(stages("return (x + 1) + 5", "return (x + 4) + 2"), 1, X)
    assert pairing.first_divergence is None
    assert len(pairing.unpaired) == 1


def test_a_lost_write_shows_in_the_result_that_it_spoils():
    journal = Journal(function("y = x * 2\ny.flatten().add_(1)\nreturn y"))
    run_pipeline(journal, ["dce"], Options(faults=frozenset({"missing-alias-annotations"})))
    arguments = [tensor([[1, 2], [3, 4]])]
    first = pair_values(journal, journal.position, arguments).first_divergence
    assert first.label.startswith("aten::mul") and first.visit == AT_END
    found = fetch_pair(journal, journal.position, arguments, first.site, visit=AT_END)
    assert np.allclose(found.difference.array, -1)
