"""Training and export. This is the only code that imports torch."""
