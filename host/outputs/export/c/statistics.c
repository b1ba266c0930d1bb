/* The statistics of a frame, for passive infrared sensors. Each returns the end of what it wrote.
 */

static int th_sign(th_real x) {
  return (x > 0) - (x < 0);
}

static int32_t th_sign_changes(const th_real* x, int32_t count) {
  int32_t changes = 0;
  for (int32_t i = 1; i < count; ++i) changes += th_sign(x[i]) != th_sign(x[i - 1]);
  return changes;
}

static th_real* th_zero_crossings(const th_real* x, int32_t count, th_real* y) {
  *y = (th_real)th_sign_changes(x, count) / (th_real)count;
  return y + 1;
}

static th_real* th_slope_changes(const th_real* x, int32_t count, th_real* y) {
  int32_t changes = 0;
  for (int32_t i = 2; i < count; ++i)
    changes += th_sign(x[i] - x[i - 1]) != th_sign(x[i - 1] - x[i - 2]);
  *y = count > 1 ? (th_real)changes / (th_real)(count - 1) : 0;
  return y + 1;
}

static th_real* th_kurtoses(const th_real* x, int32_t count, int32_t chunk, th_real* y) {
  const th_real n = (th_real)chunk;
  for (; count >= chunk; count -= chunk, x += chunk) {
    const th_real mean = th_mean(x, chunk);
    th_real second = 0, ratio = 0;
    for (int32_t i = 0; i < chunk; ++i) second += (x[i] - mean) * (x[i] - mean) / n;
    if (second < (th_real)1e-24) {
      *y++ = 0;
      continue;
    }
    for (int32_t i = 0; i < chunk; ++i) {
      const th_real square = (x[i] - mean) * (x[i] - mean) / second;
      ratio += square * square / n;
    }
    *y++ = chunk <= 3 ? ratio - 3
                      : ((n * n - 1) * ratio - 3 * (n - 1) * (n - 1)) / ((n - 2) * (n - 3));
  }
  return y;
}

/* Leaves the magnitudes of the first half in f->bins. The frame is cut, or else repeated or
 * padded with zeros, to the transform's size. */
static void th_half_spectrum(const th_fourier* f, const th_real* x, int32_t count, int repeats) {
  for (int32_t i = 0, from = 0; i < f->size; ++i, ++from) {
    if (repeats && from == count) from = 0;
    f->bins[i] = from < count ? x[from] : 0;
  }
  th_magnitudes(f, f->bins);
}

/* These two follow th_half_spectrum. */
static th_real* th_entropy(const th_fourier* f, th_real* y) {
  th_real total = 0, entropy = 0;
  for (int32_t i = 0; i <= f->size / 2; ++i) total += f->bins[i] * f->bins[i];
  for (int32_t i = 0; i <= f->size / 2; ++i) {
    const th_real share = f->bins[i] * f->bins[i] / total;
    if (share > 0) entropy -= share * th_log(share);
  }
  *y = entropy;
  return y + 1;
}

static th_real* th_dominant_frequencies(const th_fourier* f, th_real spacing, th_real* y) {
  int32_t first = 1, second = 0;
  for (int32_t i = 2; i <= f->size / 2; ++i) {
    if (f->bins[i] >= f->bins[first]) {
      second = first;
      first = i;
    } else if (second == 0 || f->bins[i] >= f->bins[second]) {
      second = i;
    }
  }
  y[0] = spacing * (th_real)second;
  y[1] = spacing * (th_real)first;
  return y + 2;
}

/* The means of 16 equal groups of the bins after the first. */
static th_real* th_pooled(const th_real* bins, int32_t size, th_real* y) {
  const int32_t width = size / 32;
  for (int32_t group = 0; group < 16; ++group) {
    th_real sum = 0;
    for (int32_t i = 1; i <= width; ++i) sum += bins[group * width + i];
    *y++ = sum / (th_real)width;
  }
  return y;
}

static th_real* th_pir(const th_fourier* f, const th_real* x, int32_t count, int32_t chunk,
                       th_real spacing, th_real* y) {
  th_half_spectrum(f, x, count, 1);
  y = th_slope_changes(
      x, count,
      th_zero_crossings(x, count, th_kurtoses(x, count, chunk, th_pooled(f->bins, f->size, y))));
  th_half_spectrum(f, x, count, 0);
  return th_entropy(f, th_dominant_frequencies(f, spacing, y));
}

/* `bins` holds two more than the transform's real values. */
static th_real* th_pir_q15(const th_fourier_q15* f, const int32_t* guesses, int16_t* bins,
                           const th_real* x, int32_t count, th_real rate, th_real* y) {
  int32_t first = 0, second = 0, turns = 0;
  int direction = th_sign(x[1] - x[0]);
  const int32_t width = f->size / 16;
  for (int32_t i = 0, from = 0; i < 2 * f->size; ++i, from = from + 1 < count ? from + 1 : 0)
    f->pairs[i] = th_narrowed(128 * x[from]);
  th_real_q15(f, bins, f->size + 1);
  th_magnitudes_q15(bins, f->size + 1, guesses);
  for (int32_t i = 0; i <= f->size; ++i) {
    bins[i] = i == 0 ? 0 : th_wrapped(128 * (int32_t)bins[i]);
    if (bins[i] > bins[first]) {
      second = first;
      first = i;
    } else if (bins[i] > bins[second]) {
      second = i;
    }
  }
  for (int32_t i = 2; i < count; ++i) {
    const th_real step = x[i] - x[i - 1];
    if ((step >= -1 && step <= 1) || th_sign(step) == direction) continue;
    direction = th_sign(step);
    ++turns;
  }
  for (int32_t group = 0; group < 25; ++group) {
    int32_t sum = 0;
    for (int32_t i = 1; group < 16 && i <= width; ++i) sum += bins[group * width + i];
    y[group] = TH_MATH(rint)((th_real)sum / (th_real)width);
  }
  y[20] = 1000 * (th_real)th_sign_changes(x, count);
  y[21] = 1000 * (th_real)turns;
  y[22] = 1000 * TH_MATH(floor)((th_real)first * rate / (th_real)(2 * f->size + 2));
  y[23] = 1000 * TH_MATH(floor)((th_real)second * rate / (th_real)(2 * f->size + 2));
  return y + 25;
}
