import numpy as np
import pytest

from inspector import limits
from inspector.errors import CannotRunError, RunError
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker
from inspector.runtime.running import RunSettings, run
from tests.pipelines import program_of, tensor


def test_a_run_writes_to_its_own_copy_and_each_call_gets_a_new_one():
    x = Tensor.of(np.zeros(2, "f4"))
    result = run(program_of("def forward(x): x[0].add_(1); return x"), [x], RunSettings(calls=3))
    assert result.last.arguments[0].array.tolist() == [1, 0]
    assert x.array.tolist() == [0, 0]


def test_forked_views_still_share_their_storage():
    base = tensor(4)
    whole, part = Forker()([base, base.strided([2], [1], 2)])
    part.writable()[:] = 7
    assert whole.array[2:].tolist() == [7, 7]
    assert 7 not in base.array


def test_out_and_in_place_forms_are_derived():
    source = "def forward(x): y = torch.zeros(0); torch.tanh(x, out=y); return y.cos_()"
    (y,) = run(program_of(source), [tensor(3)]).last.results
    np.testing.assert_allclose(y.array, np.cos(np.tanh(tensor(3).array)), rtol=1e-6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x.long().cos_()", "cannot be stored"),
        ("x[:1].expand(3).cos_()", "share one memory"),
        ("x.view(2)", "aten::view"),
    ],
)
def test_an_error_names_its_node(body, message):
    program = program_of(f"def forward(x): return {body}")
    with pytest.raises(RunError, match=message) as raised:
        run(program, [tensor(3)])
    assert raised.value.site == (program.graph.results[0].node.id,)


def test_every_missing_operator_is_named_at_once():
    text = "graph(%x : Tensor):\n %a : Tensor = acme::blur(%x)\n %b : Tensor = acme::warp(%a)\n return (%b)"
    with pytest.raises(CannotRunError, match=r"acme::blur.*acme::warp"):
        run(program_of(text), [tensor(1)])


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_TRIPS", 100)
    with pytest.raises(CannotRunError, match="100 trips"):
        run(program_of("def forward(n: int):\n while n > 0: n += 1\n return n"), [1])
