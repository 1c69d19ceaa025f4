"""Print the tally that docs/kernels.md publishes: `python -m tests.oracle.opinfo`."""

from collections import Counter, defaultdict

from inspector.runtime.operators import operator_for, runnable_schemas
from tests.oracle import test_builtins
from tests.oracle.opinfo import samples
from tests.oracle.opinfo.shortfalls import SHORTFALLS, reason_for


def outcomes():
    for replay, infos in (
        (samples.replay, samples.INFOS),
        (samples.replay_backward, samples.DIFFERENTIABLE),
        (samples.replay_primitives, samples.REFERENCES),
    ):
        yield from ((replay(info), info.full_name) for info in infos)
    yield samples.replay_every_overload(), None


calls, failed_calls, by_reason = Counter(), Counter(), defaultdict(set)
for outcome, name in outcomes():
    calls += outcome.calls
    failed_calls += outcome.failed_calls
    for fault in outcome.faults:
        reason = reason_for(fault, name)
        by_reason[reason or "NOT LISTED"].add(fault.operator.partition(".")[0])
        if not reason:
            print(f"Not listed, in the samples of {name}: {fault}", flush=True)

builtins = sum(operator_for(schema).is_builtin for schema in runnable_schemas())
print(f"{len(runnable_schemas()) - builtins:,} overloads on tensors have a kernel, and {len(calls):,} are reached.")
print(f"{len(calls) - len(failed_calls):,} agree on every call.")
print(f"{calls.total() - failed_calls.total():,} of {calls.total():,} calls agree.")
print(f"{builtins:,} builtins have a kernel, and test_builtins.py calls {len(test_builtins.SCHEMAS):,}.\n")
for reason in dict.fromkeys([*(entry["reason"] for entry in SHORTFALLS), *by_reason]):
    print(
        f"| {', '.join(f'`{name}`' for name in sorted(by_reason[reason])) or 'not seen in these samples'} | {reason} |"
    )
