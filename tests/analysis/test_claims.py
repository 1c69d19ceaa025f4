"""No run contradicts an analysis. Set INSPECTOR_PROGRAMS to try more than the quick set."""

import os
import random

import pytest

from inspector.analysis.audit import Severity
from inspector.analysis.device_facts import Certainty
from inspector.analysis.survey import Survey
from inspector.debug.fuzzing.generator import random_arguments, random_source
from inspector.errors import CannotRunError, RunError
from inspector.ir.types import TensorType, type_of
from tests.pipelines import program_of


@pytest.mark.parametrize("seed", range(int(os.environ.get("INSPECTOR_PROGRAMS", 40))))
def test_no_run_contradicts_an_analysis(seed):
    program = program_of(random_source(seed, devices=seed % 2))
    devices = random.Random(seed).choices(["cpu", "cuda"], k=2) if seed % 2 else ["cpu", "cpu"]
    for index, arguments in enumerate(random_arguments(seed, devices)):
        given = list(map(type_of, arguments))
        if index == 1:
            given[:2] = [TensorType(device=type_.device) for type_ in given[:2]]
        survey = Survey(program, given)
        try:
            survey.run(arguments)
        except CannotRunError:
            raise
        except RunError as error:
            if "one device" in str(error):
                value = survey.flat.program.nodes[error.site[-1]].outputs[0]
                assert survey.devices.of(value).certainty is not Certainty.KNOWN
        assert [finding.message for finding in survey.audit.findings if finding.severity is Severity.ERROR] == []
        assert survey.audit.observed
