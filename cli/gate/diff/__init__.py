"""What a branch changed, read from the source: statements, their use of order, and who can reach them."""
