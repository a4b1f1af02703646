"""What the executor cannot prevent, and how large each may get at the simulated UR5e's limits.

A trajectory controller acknowledges nothing and checks nothing, so a message takes effect whenever it arrives.
docs/safety.md explains each. A size past its bound counts as a violation.
"""

BOUNDS = {
    # The step of the controller's command within one cycle, in radians.
    "lost messages": 0.002,
    "lost messages and states": 0.02,
    "lost messages, no controller state": 0.1,
    "late message": 0.3,
    "clock step": 0.3,
    # In metres.
    "past a guard after a clock step": 0.03,
}
