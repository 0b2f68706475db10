"""Makes small valid models from a random source."""
