"""An episode in memory, whatever its format: signals, camera frames, their timing and their faults."""
