"""Small changes to an SDFG that keep it valid: most add a second of something where there was one."""
