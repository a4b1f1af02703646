textures: ../trials/pictures
conditions:
  workshop: {factors: [table_texture], level: mild, textures: ../trials/pictures}
