"""Jobs that misbehave. The worker imports them by name."""

import sys
import threading

from inspector.workspace.jobs.messages import Progress, Recorded
from inspector.workspace.jobs.steps import record


def hang(work, report):
    report(Progress("hanging"))
    threading.Event().wait()


def record_until_a_fold_then_hang(work, report):
    record(work, lambda message: None)
    events = list(work.events())
    first_fold = next(index for index, event in enumerate(events) if getattr(event, "tensors", ()))
    report(Recorded(events[: first_fold + 1]))
    hang(work, report)


def read_standard_input(work, report):
    return sys.stdin.read()


def divide_loudly(work, report, by):
    print("dividing", flush=True)
    return 12 // by
