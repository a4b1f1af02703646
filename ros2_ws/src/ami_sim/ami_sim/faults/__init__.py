"""Random sequences of commands and faults, played against the executor and judged by an independent checker."""
