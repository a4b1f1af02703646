format_version: 1
task: open_ricecooker
live: true
simulated: true
cell: 1a7b2a46f5107304
policies:
- {name: plain, sha256: b17630d706d6957ab3b31e324253a00ba11b7b8e678495f53c7b38f531f4af2f, tuned_steps: null}
- {name: robust, sha256: de95886d7d3b8a4472e2bfff6359596ca5ae8dc1612f8053788c325bc26f607f, tuned_steps: null}
conditions:
- name: 'light: day, table: bare'
  level: hard
  factors: []
  textures: null
  setup: ['light: Ceiling lights on, blinds open.', 'table: No cloth.']
- name: 'light: day, table: checked'
  level: hard
  factors: [table_texture]
  textures: null
  setup: ['light: Ceiling lights on, blinds open.', 'table: Lay the checked cloth.']
- name: 'light: dim, table: bare'
  level: hard
  factors: []
  textures: null
  setup: ['light: Ceiling lights off.', 'table: No cloth.']
- name: 'light: dim, table: checked'
  level: hard
  factors: [table_texture]
  textures: null
  setup: ['light: Ceiling lights off.', 'table: Lay the checked cloth.']
- name: 'light: lamp, table: bare'
  level: hard
  factors: [lighting]
  textures: null
  setup: ['light: Only the red desk lamp.', 'table: No cloth.']
- name: 'light: lamp, table: checked'
  level: hard
  factors: [lighting, table_texture]
  textures: null
  setup: ['light: Only the red desk lamp.', 'table: Lay the checked cloth.']
episodes: 10
seed: 10000
