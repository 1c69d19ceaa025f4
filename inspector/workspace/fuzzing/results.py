"""What fuzzing found, and how much it tried. All of it is plain data, so that it can cross to the window."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from inspector.debug.check import Report
from inspector.debug.fuzzing.trials import Failure
from inspector.errors import counted

_MOST_LISTED = 6


@dataclass
class Finding:
    """One distinct failure: a rule, and the change to a right program that makes it wrong."""

    failure: Failure
    report: Report
    path: Path
    listing: str
    operators: str
    script: Path | None
    """These six are those of its `Reproducer`."""
    condition: str
    """Such as `when alpha is not 1`."""
    program: int
    """How many programs had been tried when it was found."""
    seconds: float
    times: int = 1

    @property
    def headline(self) -> str:
        rule, pass_name = self.failure.rule, self.failure.pass_name
        who = pass_name if rule.replace("_", "-") == pass_name.replace("_", "-") else f"{rule}, in {pass_name},"
        return f"{who} {'fails' if self.failure.has_raised else 'is wrong'} {self.condition}"


@dataclass
class Summary:
    seed: int = 0
    made: int = 0
    valid: int = 0
    """The programs that run, which are those that the passes were tried on."""
    fired: int = 0
    rules: Counter[str] = field(default_factory=Counter)
    """On how many programs each rule fired."""
    unusable: Counter[str] = field(default_factory=Counter)
    """The valid programs that the passes or the judge could not take, by the reason."""
    dismissed: Counter[str] = field(default_factory=Counter)
    """The failures that did not count, by the reason."""
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0.0
    has_eager: bool = False
    is_complete: bool = False

    @property
    def headline(self) -> str:
        programs = counted(self.valid, "program")
        if self.findings:
            return f"{counted(len(self.findings), 'distinct failure')} in {programs}"
        if not self.fired:
            return f"nothing was tested: the passes fired on none of {programs}"
        return f"no failure in {programs}"

    def lines(self) -> list[str]:
        """What makes finding nothing mean something."""
        ending = "" if self.is_complete else " It was stopped early."
        lines = [
            f"Of {counted(self.made, 'program')} made with seed {self.seed}, {self.valid:,} were valid, and the passes "
            f"fired on {self.fired:,}. It took {self.seconds:.1f} s.{ending}"
        ]
        parts = {"Rules that fired": self.rules, "Not tested": self.unusable, "Not counted": self.dismissed}
        for title, counts in parts.items():
            listed = [f"{text} ({count:,})" for text, count in counts.most_common(_MOST_LISTED)]
            listed += [f"{len(counts) - _MOST_LISTED:,} more"] * (len(counts) > _MOST_LISTED)
            lines += [f"{title}: {'; '.join(listed)}."] * bool(listed)
        if self.findings and not self.has_eager:
            lines.append("PyTorch is not installed, so the findings rest on our kernels alone.")
        return lines
