# The pytest plugin would replay the saved reproducers as tests of this project.
collect_ignore = ["project"]
