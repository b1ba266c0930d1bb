rank: 2
plain: rank(x) == 2
steps:
  - x = constant_pad(x, before=padding[0], after=padding[0])
  - windows = unfold(x, size=kernel_size[0], step=(stride or kernel_size)[0])
  - return reshape(mean(windows, dims=[-1]), shape=shape(windows)[:-1])
