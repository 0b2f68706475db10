"""`anyorder fix`: from a reproducer to a verified patch, and to a regression test that needs no anyorder."""
