# From `fourier`'s [..., windows, parts] to the logarithm of each bin's mean power, [..., bins].
layer: true
plain: false
steps:
  - require(rank(x) > 1 and shape(x)[-1] % 2 == 0, 'it needs what unfold and fourier give, but gets', shape(x))
  - parts = reshape(x, shape=shape(x)[:-2] + [2 * shape(x)[-2], shape(x)[-1] // 2])
  - return reshape(0.25 * log(mean(parts * parts, dims=[-2]) + 1e-5), shape=shape(x)[:-2] + [-1])
