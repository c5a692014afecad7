"""From recordings to batches of training examples."""
