"""Print the tally that docs/kernels.md publishes: `python -m tests.oracle.opinfo`."""

from collections import Counter, defaultdict

from inspector.runtime.operators import runnable_schemas
from tests.oracle.opinfo.samples import INFOS, replay
from tests.oracle.opinfo.shortfalls import SHORTFALLS, reason_for

calls, failed_calls, by_reason = Counter(), Counter(), defaultdict(set)
for info in INFOS:
    outcome = replay(info)
    calls += outcome.calls
    failed_calls += outcome.failed_calls
    for fault in outcome.faults:
        by_reason[reason_for(fault, info.full_name) or "NOT LISTED"].add(fault.operator.partition(".")[0])

print(f"{len(runnable_schemas()):,} overloads have a kernel, and the samples reach {len(calls):,} of them.")
print(f"{len(calls) - len(failed_calls):,} agree on every call.")
print(f"{calls.total() - failed_calls.total():,} of {calls.total():,} calls agree.\n")
for reason in dict.fromkeys([*(entry["reason"] for entry in SHORTFALLS), *by_reason]):
    print(
        f"| {', '.join(f'`{name}`' for name in sorted(by_reason[reason])) or 'not seen in these samples'} | {reason} |"
    )
