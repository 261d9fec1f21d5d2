"""From a clip to the frames that a player would show."""
