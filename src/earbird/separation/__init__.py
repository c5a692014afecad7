"""The papers' cutters on their own: figures, signal and noise as audio, and the prepared corpus."""
