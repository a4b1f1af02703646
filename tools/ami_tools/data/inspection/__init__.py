"""`ami data info`, `check` and `view`."""
