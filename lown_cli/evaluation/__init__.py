"""Metrics, comparisons, the report page, the lmms-eval adapter and the benchmark."""
