"""Making depth models: exporting Depth Anything, fitting its architecture, and distilling a student."""
