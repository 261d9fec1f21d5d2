"""From a path to the upright RGB pixels that a viewer shows."""
