"""Running a target in another process under a chosen order: sessions, processes, orders and outcomes."""
