"""What the passes need to know of a program. Nothing here changes one."""
