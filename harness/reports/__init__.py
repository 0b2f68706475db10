"""A gate's verdict in the forms that code hosts and CI systems read."""
