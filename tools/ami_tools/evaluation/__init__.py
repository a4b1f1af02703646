"""Running policies and experts in environments, and what is reported of that."""
