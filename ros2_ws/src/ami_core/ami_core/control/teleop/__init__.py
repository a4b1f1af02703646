"""Teleoperation: turns an input device's messages into action chunks for the executor."""
