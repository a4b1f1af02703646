policies: {plain: ../bundle}
placements: 2
level: mild
seed: 10000
factors:
  light:
    day: Ceiling lights on, blinds open.
    lamp: {setup: Only the red desk lamp., perturb: lighting}
