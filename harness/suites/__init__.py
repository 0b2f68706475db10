"""A pytest suite under many orders. Only `guest` imports pytest, so the suite may live in another interpreter."""
