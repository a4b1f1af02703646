"""What every other folder uses: errors, settings files, safe outputs, poses and time."""
