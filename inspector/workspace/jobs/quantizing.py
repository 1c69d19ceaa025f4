"""The job that finds the layers to keep in float."""

from inspector.debug.values.keep_float import FloatLayers
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.keep_float import keep_float
from inspector.workspace.jobs.messages import Report, relaying


def find_float_layers(work: Investigation, report: Report, min_snr: float) -> FloatLayers:
    return keep_float(work, min_snr, relaying(report))
