"""Our own IR as a campaign sees it: generating, judging, changing and reducing its programs."""
