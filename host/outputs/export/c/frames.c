/* Features in th_real, which the file's start defines with TH_MATH. */

/* The floats themselves, or their copy in `room` where reals are doubles. */
static const th_real* th_reals(const float* x, int32_t count, th_real* room) {
#ifdef MODEL_DOUBLE
  for (int32_t i = 0; i < count; ++i) room[i] = x[i];
  return room;
#else
  (void)count;
  (void)room;
  return x;
#endif
}

static void th_store_floats(const th_real* x, int32_t count, float* y) {
  for (const th_real* end = x + count; x != end; ++x) *y++ = (float)*x;
}

#define th_log(x) TH_MATH(log)(x)

static th_real th_mean(const th_real* x, int32_t count) {
  th_real rest = 0; /* around the first value, so that an offset costs no precision */
  for (int32_t i = 0; i < count; ++i) rest += x[i] - x[0];
  return x[0] + rest / (th_real)count;
}

static void th_remove_mean(const th_real* x, int32_t count, th_real* y) {
  const th_real mean = th_mean(x, count);
  for (const th_real* end = x + count; x != end; ++x) *y++ = *x - mean;
}

static void th_standardize(float* x, int32_t count) {
  th_real rest = 0, variance = 0, deviation;
  const th_real first = x[0];
  const th_real share = 1 / (th_real)count;
  for (int32_t i = 0; i < count; ++i) rest += x[i] - first;
  rest /= (th_real)count;
  for (int32_t i = 0; i < count; ++i)
    variance += (x[i] - first - rest) * share * (x[i] - first - rest);
  deviation = variance > 0 ? TH_MATH(sqrt)(variance) : 1;
  for (int32_t i = 0; i < count; ++i) x[i] = (float)((x[i] - first - rest) / deviation);
}

/* The sums of `width` values each, from `first` up to `end`. y may be x. */
static void th_bins(const th_real* x, int32_t first, int32_t end, int32_t count, int32_t width,
                    th_real* y) {
  for (; count > 0; --count) {
    const int32_t stop = first + width < end ? first + width : end;
    th_real sum = first < stop ? x[first++] : 0;
    for (; first < stop; ++first) sum += x[first];
    *y++ = sum;
  }
}
