"""`lown bench`: the engine against a stated baseline and the machine's ceiling."""
