"""Motion control: turns action chunks into joint trajectories that keep the limits and always end at rest."""
