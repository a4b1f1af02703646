"""Tasks, the life of one episode, and the plans and logs of trials."""
