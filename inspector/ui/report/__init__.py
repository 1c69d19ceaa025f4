"""A check as one web page that needs nothing else."""
