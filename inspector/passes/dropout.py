"""Dropout removal."""

from inspector.analysis.effects import DROPOUTS
from inspector.ir.graph import Node
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite


@rewrite(*DROPOUTS)
def remove_dropout(node: Node, edit: Rewrite) -> Outcome:
    """Outside training, dropout returns its input: the very tensor, so no alias changes."""
    if node.schema is None or node.constant("train") is not False:
        return Declined("It may be training.")
    edit.replace(node, node.inputs[0])
    return Applied("Outside training, dropout returns its input.")


def remove_dropouts(driver: Driver) -> None:
    driver.sweep(remove_dropout)
