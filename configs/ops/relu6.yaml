rank: 0
steps:
  - below = x < 6
  - return x * ((x > 0) * below) + 6 * (1 - below)
