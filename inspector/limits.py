"""Bounds on what a file may ask for, well above real use. Past them we refuse quickly."""

import sys

NESTING = 100
"""Levels of types, expressions or calls inside one another."""

BLOCK_NESTING = 400
"""Levels of blocks. Each `elif`, and each early `return`, adds one."""

# Blocks are compiled, copied and run by recursion, at up to a dozen frames a level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 15 * BLOCK_NESTING))

NODES = 2_000_000
"""Nodes in one graph once its calls are expanded."""

ALLOCATION_BYTES = 16 << 30
"""The size of one tensor."""

LOOP_TRIPS = 1_000_000
"""Trips of all loops together in one call."""

UNPACKED_BYTES = 4 << 30
"""What the compressed entries of one zip unpack to, together. PyTorch stores weights plainly, so they do not count."""

TEXT_BYTES = 256 << 20
"""The size of one text: an IR or source file, or the code, graph or pickle inside an archive."""

RANK = 64
"""The dimensions of one tensor."""
