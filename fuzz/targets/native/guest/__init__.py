"""The part that runs passes on our own IR under the order engine."""
