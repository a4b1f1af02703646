format_version: 1
stops:
- position: [0.3, -0.2, 0.152]
  quaternion: [1.0, 0.0, 0.0, 0.0]
- position: [0.7, -0.2, 0.156]
  quaternion: [1.0, 0.0, 0.0, 0.0]
- position: [0.7, 0.3, 0.1535]
  quaternion: [1.0, 0.0, 0.0, 0.0]
- position: [0.3, 0.3, 0.1495]
  quaternion: [1.0, 0.0, 0.0, 0.0]
- position: [0.5, 0.0, 0.153]
  quaternion: [1.0, 0.0, 0.0, 0.0]
