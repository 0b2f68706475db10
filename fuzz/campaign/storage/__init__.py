"""A campaign on disk: its folder, and the migration of earlier formats."""
