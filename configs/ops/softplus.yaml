rank: 0
steps:
  - large = x > 20
  - small = exp(where(large, 0, x))
  # What the sum with 1 rounds away is put back, or a result below 1e-7 would be 0.
  - whole = small + 1
  - return where(large, x, log(whole) + detach((small - (whole - 1)) / whole))
