"""A second pytest, inside the guest. These modules also import pytest, of any version from 6.2."""
