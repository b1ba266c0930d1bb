/* From the outputs of a regression or a forecast to its answers. x is the first member's output
 * for one answer. */

static float th_member_mean(const float* x, int32_t members, int32_t stride) {
  float sum = 0;
  for (int32_t member = 0; member < members; ++member) sum += x[member * stride];
  return sum / (float)members;
}

/* A model's quantiles may cross, so this is the one that has `rank` once they are sorted. */
static float th_sorted_quantile(const float* x, int32_t members, int32_t levels, int32_t answers,
                                int32_t rank) {
  float value = 0;
  for (int32_t level = 0; level < levels; ++level) {
    int32_t before = 0;
    value = th_member_mean(x + level * answers, members, levels * answers);
    for (int32_t other = 0; other < levels; ++other) {
      const float own = th_member_mean(x + other * answers, members, levels * answers);
      before += own < value || (own == value && other < level);
    }
    if (before == rank) break;
  }
  return value;
}

/* Of the mixture of the members' Gaussians. */
static float th_mixture_deviation(const float* x, int32_t members, int32_t answers, float least) {
  const float mean = th_member_mean(x, members, 2 * answers);
  float variance = 0;
  for (int32_t member = 0; member < members; ++member, x += 2 * answers) {
    const float raw = x[answers];
    variance += (raw > 0 ? raw : 0) + log1pf(expf(-fabsf(raw))) + least;
    variance += (x[0] - mean) * (x[0] - mean);
  }
  return sqrtf(variance / (float)members);
}
