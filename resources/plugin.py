# A plugin for Pass Inspector. Save it, and the window runs it again.
# docs/plugins.md has the whole API. Try it with:
#     inspector example:wasteful --plugin THIS_FILE

import numpy as np

from inspector.plugin import Applied, Declined, graph_pass, kernel, overlay, pattern


# A rule looks at one node, and edits the program or says why not. Each edit is one step on the timeline.
# @graph_pass makes a pass of it, named after the function: collect-terms.
# The pattern gives the values by name. An addition that does not match is listed as declined, with where it stopped.
@graph_pass
@pattern("add((product := mul(x, c)), x, alpha=1)")
def collect_terms(node, edit, product, x, c):
    """Turns x * c + x into x * (c + 1)."""
    factor = edit.known(c)
    if not isinstance(factor, float):
        return Declined(f"{c} is not a constant float.")
    # Ask the analyses before editing. A write between the two operators would change what the addition sees.
    if edit.aliases.writer(x) or edit.aliases.writer(product):
        return Declined(f"Something may write to {x} or {product}.")

    # New nodes go in front of `node`, and plain numbers become constants.
    # Drop the + 1, save, and press Ctrl+B to see this step blamed.
    scaled = edit.call("aten::mul", x, factor + 1)
    edit.replace(node, scaled.output)
    return Applied(f"The sum x * {factor} + x is x * {factor + 1}.")


# An overlay gives each value a word, a number or None. Choose it under "Colour by".
@overlay
def readers(value, sizes):
    """How many nodes read each tensor."""
    return None if sizes is None else len(value.users)


# A kernel runs an operator that has none, or takes the place of the one that it has.
@kernel("mine::cube")
def cube(x):
    return np.power(x.to_numpy(), 3)
