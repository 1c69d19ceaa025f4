"""Who runs a node: a plugin's kernel, one of ours, or a fallback."""

import copy
import pickle

import numpy as np
import pytest

from inspector.errors import CannotRunError, RunError
from inspector.ir.parser import parse_ir
from inspector.ir.tensor import Tensor
from inspector.runtime.executor import Executor
from inspector.runtime.running import RunSettings, run

PROGRAM = parse_ir("graph(%x : Tensor):\n  %a = aten::relu(%x)\n  %b : Tensor = mine::twice(%a)\n  return (%b)\n")
X = Tensor.of(np.array([-1, 2], np.float32))


class Doubling:
    name = "a stand-in"

    def __init__(self, results=1):
        self.results = results

    def can_run(self, node):
        return True

    def run(self, node, arguments, context):
        return [Tensor.of(arguments[0].to_numpy() * 2)] * self.results


def outcome(executor, program=PROGRAM):
    ran = run(program, [X], RunSettings(executor=executor))
    return ran.last.results[0].to_numpy().tolist(), ran.borrowed


def test_a_fallback_runs_only_what_has_no_kernel_and_the_run_says_so():
    executor = Executor(fallback=Doubling())
    assert outcome(executor) == ([0, 4], {"mine::twice(Tensor)": "a stand-in"})
    assert executor.borrowed(PROGRAM) == {"mine::twice(Tensor)": "a stand-in"}


def test_a_fallback_takes_a_call_that_our_kernel_cannot_run():
    program = parse_ir(
        "graph(%x : Tensor):\n  %s : float = prim::Constant[value=1.]()\n  %z : int = prim::Constant[value=0]()\n"
        "  %t : int = prim::Constant[value=12]()\n  %q = aten::quantize_per_tensor(%x, %s, %z, %t)\n"
        "  %y = aten::sin(%q)\n  return (%y)\n"
    )
    assert outcome(Executor(fallback=Doubling()), program) == ([-2, 4], {"aten::sin": "a stand-in"})


def test_a_fallback_must_give_one_result_for_each_output():
    with pytest.raises(RunError, match="2 results for 1 outputs"):
        outcome(Executor(fallback=Doubling(2)))


def test_one_executor_leaves_the_others_alone():
    shifted = Executor({"aten::relu": lambda x: x.to_numpy() + 10, "mine::twice": lambda x: x.to_numpy() * 2})
    borrowed = {"aten::relu": "a plugin", "mine::twice(Tensor)": "a plugin"}
    assert outcome(shifted) == ([18, 24], borrowed) and shifted.borrowed(PROGRAM) == borrowed
    assert outcome(Executor(fallback=Doubling()))[0] == [0, 4]
    with pytest.raises(CannotRunError, match="no kernel for mine::twice"):
        run(PROGRAM, [X])


def test_an_executor_stays_in_its_process():
    settings = RunSettings(calls=2, executor=Executor({"mine::twice": lambda x: x}))
    sent = pickle.loads(pickle.dumps(settings))
    assert sent == settings and not sent.executor.kernels
    assert copy.deepcopy(settings).executor is settings.executor
