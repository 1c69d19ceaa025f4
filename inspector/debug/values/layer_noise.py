"""A pairing as the rows of a table: each value with its operator and layer, or the noisiest value of each layer."""

from collections.abc import Iterable
from typing import NamedTuple

from inspector.debug.values.pairing import PairedValue, Pairing
from inspector.ir.copying import flatten
from inspector.ir.graph import CALLS, Site
from inspector.ir.program import Program


class Row(NamedTuple):
    site: Site
    """The value's, in the optimized program."""
    operator: str
    name: str
    layer: str
    """The path of its module, if it has one."""
    paired: PairedValue | None


def value_rows(program: Program, pairing: Pairing) -> list[Row]:
    """The paired values as they were computed, then the others. The program must stand at the pairing's position."""
    flat, rows = flatten(program), []
    for site in (*pairing.values, *pairing.unpaired):
        value = program.values[site[-1]]
        if value.node.kind not in CALLS:  # A call only hands on a value that has its own row.
            operator = "input" if value.node is program.graph.block.head else value.node.kind
            layer = flat.values[site].node.origin.scope if site in flat.values else ""
            rows.append(Row(site, operator, repr(value), layer, pairing.values.get(site)))
    return rows


def worst_first(rows: Iterable[Row]) -> list[Row]:
    """The paired rows, by their own share of the noise and then by all of it."""
    ranked = [(row.paired.noise_rank, index, row) for index, row in enumerate(rows) if row.paired]
    return [row for *_, row in sorted(ranked)]


def layer_noise(rows: Iterable[Row]) -> list[Row]:
    """The noisiest value of each layer, worst first. An operator outside every module is a layer of its own."""
    layers: dict[str | Site, Row] = {}
    for row in worst_first(rows):
        if row.paired and row.paired.is_tensor and row.operator not in ("input", "aten::dequantize"):
            layers.setdefault(row.layer or row.site, row)
    return list(layers.values())
