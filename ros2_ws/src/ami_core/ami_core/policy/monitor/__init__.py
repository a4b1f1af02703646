"""How far the present view is from the demonstrations', and what has changed."""
