"""Static memory planning: results get fixed places in one buffer, which those that are dead give up."""
