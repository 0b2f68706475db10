"""What every part of the guest builds on: sites, the order in force, and the base order."""
