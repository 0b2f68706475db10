"""What `anyorder record` runs inside the command that it is given."""
