"""The measurements behind `ami bench`."""
