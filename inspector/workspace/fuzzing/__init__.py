"""Fuzzing an investigation's passes: the campaign, and the process that keeps a crash from ending it."""
