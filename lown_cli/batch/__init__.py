"""From records to results: reading, ordering, resuming and fanning out."""
