inputs: [a, b]
rank: 0
steps:
  - return 1 - (a < b) - (a > b)
