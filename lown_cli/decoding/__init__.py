"""Decoding rules, as generators that know no model, device or file."""
