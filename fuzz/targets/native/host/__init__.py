"""The campaign's side of the passes on our own IR."""
