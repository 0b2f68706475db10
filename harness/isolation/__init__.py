"""The private view of the project in which all code under test runs. `opening.open_view` makes one."""
