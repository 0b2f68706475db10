"""networkx's graphs, for `--vary graphs`."""
