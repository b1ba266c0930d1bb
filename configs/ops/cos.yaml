layer: true
rank: 0
steps:
  - return sin(x + 1.5707963267948966)
