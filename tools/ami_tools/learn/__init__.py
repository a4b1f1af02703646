"""`ami learn`: from demonstrations to a bundle in one command, with a page on how good it is."""
