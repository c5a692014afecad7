"""From recordings to scores and answers."""
