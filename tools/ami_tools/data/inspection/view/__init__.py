"""`ami data view`: demonstrations and roll-outs on one timeline, as a page or in Rerun."""
