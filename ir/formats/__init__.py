"""Programs as text and as plain data: reading and writing both."""
