task: tasks/brief.yaml
factors: [none]
level: [mild]
episodes: 1
seed: 10000
conditions:
  workshop: {factors: [table_texture, lighting], level: mild}
