"""The options of a run, and how their defaults are filled in."""
