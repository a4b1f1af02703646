"""The action `ami/run_task`: its server, the course of one goal, and a blocking client."""
