"""How fast the fuzzer is, and how soon it finds each known fault, beside blind random programs: fuzzing.py

Times are processor time, with that of the process that runs the passes. The part `torch` needs PyTorch.
The part `soak` runs only when it is named. It looks for faults in our own pipelines, in chunks of 1,000 programs.
"""

import argparse
import os
import statistics
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

from inspector.bundled import RESOURCES
from inspector.formats.inputs import InputSpec, parse_devices, parse_shapes
from inspector.passes.notation import parse_pipeline
from inspector.workspace.engine.checking import check
from inspector.workspace.engine.examples import program_path
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.fuzzing import running
from inspector.workspace.fuzzing.campaign import Plan

# For each fault, a pipeline and a program on which it is right in spite of the fault.
FAULTS = {
    "missing-alias-annotations": ("dce", "y = x * 2\n    y.flatten().sin()\n    return y", ""),
    "shared-output-storage": ("static-runtime", "return (x * 2).amax(1).sin() + 1", ""),
    "single-loop-sweep": ("propagate-device", "for _ in range(3):\n        x = x * 2\n    return x, y", "cpu,cuda"),
    "fp16-cast": ("quantize-fp16", "example:mlp", ""),
    "conv-suffix-match": ("fold-conv-bn", "example:conv-bn", ""),
}
SPEEDS = {
    "optimize": "wasteful",
    "freeze": "conv-bn",
    "static-runtime": "mlp",
    "quantize-dynamic": "mlp",
    "quantize-static": "conv-bn",
}
PIPELINES = (
    *("optimize", "freeze", "mobile", "static-runtime", "static-runtime-pytorch"),
    *("quantize-fp16", "quantize-dynamic", "quantize-static", "quantize-static-per-channel"),
)
# The chunks of a soak start from these in turn. With None, the generator gives the seeds.
STARTS = (
    *(None, "example:conv-bn", None, "example:mlp", None, "example:views", None, "example:wasteful"),
    *(RESOURCES / "lessons/lopsided.pt", "example:mlp", "example:views", "example:conv-bn", "example:wasteful"),
)
CHUNK = 1000


def seconds():
    return sum(os.times()[:4])


def opened(folder, passes, program, devices="", faults=()):
    if isinstance(program, Path):
        path, inputs = program, InputSpec(program.with_suffix(".in.npz"))
    elif program.startswith("example:"):
        path, inputs = program_path(program), InputSpec()
    else:
        path, inputs = folder / "seed.py", InputSpec(None, parse_shapes("2x3,2x3"), (), parse_devices(devices))
        path.write_text(f"def forward(x: Tensor, y: Tensor):\n    {program}\n")
    work = Investigation(Request((path,), passes=(passes,), faults=frozenset(faults), inputs=inputs))
    work.make_steps()
    return work


def fuzzed(work, plan):
    start = seconds()
    sites = [] if plan.is_blind else running.sites_in(work)
    campaign = running.campaign_of(work.request, work.pipeline, plan, confirms=False)
    return campaign.run(sites), seconds() - start


def speed(name, valid, fired, taken):
    print(f"{name:<44}{valid / taken:>8.1f} programs a second, {fired / valid:.0%} firing", flush=True)


def torch_speeds(programs):
    import torch

    import inspector

    class Model(torch.nn.Module):
        def forward(self, x, w, b):
            return (x @ w + b).relu() * (x @ w + b).sin()

    inputs = torch.randn(4, 5), torch.randn(5, 6), torch.randn(4, 6)
    for passes, count in (("fx:cse", programs), ("torch:compile", programs // 10)):
        work = inspector.load(torch.export.export(Model(), inputs), inputs)._work
        work.request = replace(work.request, passes=(f"{passes}{{graphs-only}}" if "compile" in passes else passes,))
        work.run_passes(work.pipeline)
        # The passes alone are timed: no failure is followed up.
        start, campaign = seconds(), running.campaign_of(work.request, work.pipeline, Plan(count, most_findings=0))
        summary = campaign.run(running.sites_in(work))
        speed(f"{passes} on a linear layer", summary.valid, summary.fired, seconds() - start)


def our_speeds(folder, programs):
    for passes, program in SPEEDS.items():
        summary, taken = fuzzed(opened(folder, passes, f"example:{program}"), Plan(programs, 0, folder))
        speed(f"{passes} on {program}", summary.valid, summary.fired, taken)


def first_findings(folder, fault, programs, seeds):
    passes, program, devices = FAULTS[fault]
    work, cells = opened(folder, passes, program, devices, [fault]), []
    if check(work).report.verdict.is_bad:
        raise SystemExit(f"the seed for {fault} shows it already")
    for is_blind in (False, True):
        runs = [fuzzed(work, Plan(programs, seed, folder, is_blind, 1)) for seed in range(seeds)]
        found = sum(bool(summary.findings) for summary, _ in runs)
        count, taken = statistics.median(s.valid for s, _ in runs), statistics.median(t for _, t in runs)
        cells.append(f"{found} of {len(runs)} runs, {count:>5,.0f} programs, {taken:>5.1f} s")
    print(f"{fault:<28}guided: {cells[0]}    blind: {cells[1]}", flush=True)


def soak(folder, pipelines, chunks):
    """A chunk's number is its seed. No failure is held to eager PyTorch, so a wrong kernel's is kept as well."""
    failures = 0
    for chunk, passes in product(chunks, pipelines):
        program, start = STARTS[chunk % len(STARTS)], seconds()
        plan = Plan(CHUNK, chunk, folder / f"{passes}-{chunk}")
        if program:
            summary, _ = fuzzed(opened(folder, passes, program), plan)
        else:
            summary = running.campaign_of(Request(()), parse_pipeline([passes]), plan, confirms=False).run([])
        untested = summary.unusable.total()
        counts = f"{summary.valid} valid, {untested} not tested, {summary.fired} firing, {seconds() - start:.1f} s"
        lines = [f"{each.headline}: {each.failure.last_line} ({each.path})" for each in summary.findings]
        lines += [f"{count} x {reason}" for reason, count in (summary.unusable + summary.dismissed).items()]
        print(
            f"{passes}, chunk {chunk} from {Path(program or 'the generator').name}: {counts}",
            *lines,
            sep="\n  ",
            flush=True,
        )
        failures += len(summary.findings)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="ours, torch, a fault's name (default: all) or soak")
    parser.add_argument("--programs", type=int, default=400, help="in a run, and the most to try for a fault")
    parser.add_argument("--seeds", type=int, default=3, help="runs for each fault, of which the median counts")
    parser.add_argument("--pipelines", nargs="+", default=PIPELINES, metavar="NAME", help="those to soak")
    parser.add_argument("--chunks", nargs=2, type=int, default=(0, 20), metavar=("FIRST", "END"), help="of the soak")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/soak"), help="for the soak's reproducers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for part in options.parts or ("ours", "torch", *FAULTS):
            if part == "ours":
                our_speeds(Path(name), options.programs)
            elif part == "torch":
                torch_speeds(options.programs)
            elif part == "soak":
                if failures := soak(options.output, options.pipelines, range(*options.chunks)):
                    raise SystemExit(f"{failures} failures")
            else:
                first_findings(Path(name), part, options.programs, options.seeds)


if __name__ == "__main__":
    main()
