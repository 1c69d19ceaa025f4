"""How much noise each quantized operator adds, against the float model."""

import math
from dataclasses import dataclass

from inspector.debug.pairing import Pairing
from inspector.ir.graph import Site
from inspector.ir.program import Program


@dataclass(frozen=True, slots=True)
class LayerNoise:
    """Signal-to-noise ratios in dB. `site` is the node's."""

    site: Site
    operator: str
    module: str
    local: float
    """With the float model's operands, quantized as this operator takes them."""
    accumulated: float
    """With all the noise of what came before."""


def layer_noise(program: Program, pairing: Pairing) -> list[LayerNoise]:
    """The worst local ratio comes first. The program must stand at the pairing's position."""
    rows = []
    for site, paired in pairing.values.items():
        node = program.values[site[-1]].node
        if node.kind.startswith("quantized::"):
            local = paired.local.snr if paired.local else math.inf
            rows.append(LayerNoise((*site[:-1], node.id), node.kind, node.origin.scope, local, paired.accumulated.snr))
    return sorted(rows, key=lambda row: (row.local, row.accumulated))
