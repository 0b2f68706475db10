"""The built-in passes, and a user's passes on our IR, as a target."""
