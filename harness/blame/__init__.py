"""From two orders that disagree to the lines and the swap that decide between them."""
