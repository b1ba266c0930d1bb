rank: 0
steps:
  - nearest = round(x)
  - return nearest - (nearest > x)
