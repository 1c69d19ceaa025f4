# Your pass. Save this file, and the window runs it again. docs/plugins.md has the whole API.

from inspector.plugin import Applied, Declined, graph_pass, pattern


@graph_pass
@pattern("add((product := mul(x, c)), x, alpha=1)")
def collect_terms(node, edit, product, x, c):
    """Turns x * c + x into one multiplication."""
    factor = edit.known(c)
    if not isinstance(factor, float):
        return Declined(f"{c} is not a constant float.")

    new_factor = None  # What should x be multiplied by?
    if new_factor is None:
        return Declined("The rule is not written yet.")

    scaled = edit.call("aten::mul", x, new_factor)
    edit.replace(node, scaled.output)
    return Applied(f"The sum x * {factor} + x is x * {new_factor}.")
