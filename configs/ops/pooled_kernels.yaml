# Fixed dilated kernels, each pooled over time. docs/ops.md defines the four poolings.
# The weight is [dilation, kernel, channel, tap], and the thresholds are [dilation, kernel, any].
arguments:
  dilations: {type: integers, least: 1}
  paddings: {type: integers, least: 0}
  pooling: {type: word, words: [share, runs, winner, match]}
variables: {weight: , threshold: }
rank: 2
steps:
  - kernels = shape(weight)[1]
  - taps = shape(weight)[3]
  - levels = shape(threshold)[2]
  - require(shape(threshold)[:2] == [len(dilations), kernels] and len(paddings) == len(dilations), 'its thresholds do not suit its weight')
  - require(levels == 1 or pooling == 'share' or pooling == 'runs', 'this pooling takes one threshold a kernel')
  - require(pooling != 'winner' or kernels % 8 == 0, 'kernels compete in groups of 8; give a multiple of that')
  - x = detach(x)
  - parts = []
  - for i in range(len(dilations)):
      - own = reshape(slice(weight, dim=0, start=i, length=1), shape=shape(weight)[1:])
      - level = reshape(slice(threshold, dim=0, start=i, length=1), shape=[kernels, levels, 1])
      - z = conv(x, own, dilation=[dilations[i]], padding=[paddings[i]])
      - n = shape(z)[-1]
      - z = reshape(z, shape=shape(z)[:-1] + [1, n])
      - pooled = []
      - if pooling == 'share' or pooling == 'runs':
          - above = z > level
          - count = sum(above, dims=[-1])
          - pooled += [count * (1 / n)]
      - if pooling == 'runs':
          - count = count + (count < 0.5)
          - places = [t + 1 for t in range(n)]
          # The latest place that is not above, as a running maximum in steps that double.
          - latest = (1 - above) * places
          - for power in range(int(log2(n)) + 1):
              - if int(pow(2, power)) < n:
                  - earlier = constant_pad(latest, before=int(pow(2, power)), after=-int(pow(2, power)))
                  - latest = latest + relu(earlier - latest)
          - pooled += [sum(relu(z - level), dims=[-1]) / count, sum(above * places, dims=[-1]) / count * (1 / n)]
          - pooled += [amax(places - latest, dims=[-1]) * (1 / n)]
      - if pooling == 'winner':
          - z = reshape(z + level, shape=shape(z)[:-3] + [kernels // 8, 8, n])
          - wins = mean(z * (1 - (z < amax(z, dims=[-2]))), dims=[-1])
          - losses = mean(1 - (-z < amax(-z, dims=[-2])), dims=[-1])
          - pooled += [sqrt(relu(wins) + 0.001), sqrt(losses + 0.001)]
      - if pooling == 'match':
          - channels = shape(x)[-2]
          - centring = reshape([(j % taps == j // taps) - 1 / taps for j in range(taps * taps)] * channels, shape=[channels * taps, 1, taps])
          - centred = conv(x, centring, dilation=[dilations[i]], padding=[paddings[i]], groups=channels)
          - energy = sum(centred * centred, dims=[-2]) + 0.01
          - z = z / reshape(sqrt(energy), shape=shape(energy)[:-1] + [1, n])
          - best = amax(z, dims=[-1])
          - near = relu(z - best + 0.05)
          - pooled += [sqrt(relu(1 - best) + 0.001), mean(z > level, dims=[-1])]
          - pooled += [sum(near * [(t + 1) / n for t in range(n)], dims=[-1]) / sum(near, dims=[-1])]
      - parts += [reshape(part, shape=shape(x)[:-2] + [-1]) for part in pooled]
  - return concat(parts, dim=-1)
