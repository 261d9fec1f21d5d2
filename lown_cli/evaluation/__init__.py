"""Scores, comparisons, the report page and the lmms-eval adapter."""
