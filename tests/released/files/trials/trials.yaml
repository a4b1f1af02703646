format_version: 1
task: brief
live: false
simulated: true
cell: 84de2ff807e2d6fd
policies:
- {name: bundle, sha256: 910ea8858f06d5965fa492a5459ed626d819d255ea9f4029d7e673faf847c954, tuned_steps: null}
conditions:
- name: none
  level: mild
  factors: []
  textures: null
  setup: []
- name: workshop
  level: mild
  factors: [lighting, table_texture]
  textures: null
  setup: []
episodes: 1
seed: 10000
