"""The one IR: types, schemas, graphs, tensors, reversible edits and IR text."""
