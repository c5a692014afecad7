"""Learning the user's species on the embeddings of a base model, in NumPy."""
