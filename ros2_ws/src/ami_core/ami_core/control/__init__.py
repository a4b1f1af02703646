"""From an action chunk to a joint trajectory that is safe to be the last one."""
