"""For `ami bench faults`: the list of faults, random sequences of them, and independent checks of the limits."""
