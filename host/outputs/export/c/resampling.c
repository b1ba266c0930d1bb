/* The value at `centre` of a series of `count` rows, by a Hann-windowed sinc whose weights add up
 * to 1. The place is a double, since a float tells rows apart only in a short series. */
static float th_resample(const float* x, int32_t count, double centre, double cutoff,
                         double crossings) {
  const double reach = crossings / cutoff;
  const int32_t first = centre > reach ? (int32_t)ceil(centre - reach) : 0;
  const int32_t last = centre + reach < count - 1 ? (int32_t)(centre + reach) : count - 1;
  const th_real lead = (th_real)(first - centre), step = (th_real)(3.141592653589793 * cutoff);
  th_real sum = 0, weights = 0;
  for (int32_t i = first; i <= last; ++i) {
    const th_real angle = step * (lead + (th_real)(i - first));
    const th_real window = TH_MATH(cos)(angle / (th_real)(2 * crossings));
    const th_real weight = window * window * (angle == 0 ? 1 : TH_MATH(sin)(angle) / angle);
    sum += weight * (x[i] - x[first]); /* so that an offset costs no precision */
    weights += weight;
  }
  return (float)(x[first] + sum / weights);
}

/* The same for a whole ratio, with a table of the weights at each distance up to `reach`. */
static float th_decimate(const float* x, int32_t count, int32_t centre, int32_t reach,
                         const th_real* weights) {
  const int32_t first = centre > reach ? centre - reach : 0,
                last = centre + reach < count ? centre + reach : count - 1;
  th_real sum = 0, total = 0;
  for (int32_t i = first; i <= last; ++i) {
    const th_real weight = weights[i < centre ? centre - i : i - centre];
    sum += weight * (x[i] - x[first]);
    total += weight;
  }
  return (float)(x[first] + sum / total);
}
