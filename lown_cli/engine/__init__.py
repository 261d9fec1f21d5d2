"""Packs the passes of many items into one forward."""
