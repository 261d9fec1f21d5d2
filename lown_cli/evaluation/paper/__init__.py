"""The LOWN paper's table, made from your own runs."""
