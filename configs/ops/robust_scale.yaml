# RealMLP's preprocessing: each input less its median, over the distance of its quartiles, and then
# clipped smoothly to within 3.
layer: true
variables:
  median: {shape: shape(x), fitted: true}
  factor: {shape: shape(x), centre: 1, fitted: true}
steps:
  - z = (x - median) * factor
  - return z / sqrt(1 + z * z * (1 / 9))
