"""The campaign's side of a `Dialect`."""
