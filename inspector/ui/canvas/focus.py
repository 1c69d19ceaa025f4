"""How much of the graph the canvas shows."""

from enum import Enum


class Focus(Enum):
    ALL = "The whole graph"
    NEIGHBOURHOOD = "Only the selection's neighbourhood"
    STEP = "Only what the step touched"
