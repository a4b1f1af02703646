"""What the nodes share: the base class, message conversions, typed states and service clients."""
