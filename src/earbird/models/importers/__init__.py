"""Making model files from other people's models."""
