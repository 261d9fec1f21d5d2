"""From the files that people keep to tasks: one small reader for each format."""
