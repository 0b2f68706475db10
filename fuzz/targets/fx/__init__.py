"""torch.fx as a target. It is a plug-in class and no more, so it has no host side."""
