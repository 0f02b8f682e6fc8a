"""A model's whole state, and its file."""
