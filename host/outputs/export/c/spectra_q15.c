/* 16-bit features, bit for bit as in training. Shifts of negative numbers round down here, as they
 * do with every compiler for these targets. */

static int32_t th_wrapped(int32_t x) {
  return (int32_t)(((uint32_t)x + 32768u) & 65535u) - 32768;
}

static int32_t th_narrowed(th_real x) {
  return x > (th_real)-2e9 && x < (th_real)2e9 ? th_wrapped((int32_t)x) : 0;
}

static th_real th_saturated(th_real x) {
  return x < -32768 ? -32768 : x > 32767 ? 32767 : x;
}

static int32_t th_limited(int32_t x) {
  return x < -32768 ? -32768 : x > 32767 ? 32767 : x;
}

/* For `size` pairs, which hold twice as many real values. Each table has a pair for each. */
typedef struct th_fourier_q15 {
  int32_t size;
  const int16_t *twiddles, *own, *mirrored;
  int16_t* pairs;
} th_fourier_q15;

static void th_rotate(int16_t* pair, const int16_t* twiddle) {
  const int64_t re = pair[0], im = pair[1];
  pair[0] = (int16_t)th_wrapped((int32_t)((re * twiddle[0] + im * twiddle[1]) >> 16));
  pair[1] = (int16_t)th_wrapped((int32_t)((im * twiddle[0] - re * twiddle[1]) >> 16));
}

static void th_radix_four(const th_fourier_q15* f, int16_t* pairs, int32_t size) {
  for (int32_t span = size; span >= 4; span /= 4) {
    const int before = span == size ? 2 : 0, after = span == size ? 0 : 1;
    const int32_t gap = span / 2;
    for (int32_t n = 0; n < size / 4; ++n) {
      const int32_t i = n % (span / 4), angle = 2 * i * (f->size / span);
      int16_t* at = pairs + 2 * (n / (span / 4) * span + i);
      int32_t even[2], odd[2], level[2], upright[2];
      for (int32_t k = 0; k < 2; ++k) {
        const int32_t a = at[k] >> before, b = at[gap + k] >> before, c = at[2 * gap + k] >> before,
                      d = at[3 * gap + k] >> before;
        even[k] = th_limited(a + c);
        odd[k] = th_limited(b + d);
        level[k] = th_limited(a - c) >> after;
        upright[1 - k] = (k ? -1 : 1) * (th_limited(b - d) >> after);
      }
      for (int32_t k = 0; k < 2; ++k) {
        at[k] = (int16_t)(((even[k] >> 1) + (odd[k] >> 1)) >> (span == 4 ? 0 : after));
        at[gap + k] = (int16_t)th_limited((even[k] >> after) - (odd[k] >> after));
        at[2 * gap + k] = (int16_t)th_limited(level[k] - upright[k]);
        at[3 * gap + k] = (int16_t)th_limited(level[k] + upright[k]);
      }
      if (span == 4) continue;
      th_rotate(at + gap, f->twiddles + 2 * angle);
      th_rotate(at + 2 * gap, f->twiddles + angle);
      th_rotate(at + 3 * gap, f->twiddles + 3 * angle);
    }
  }
}

static void th_complex_q15(const th_fourier_q15* f) {
  int16_t *low = f->pairs, *high = f->pairs + f->size;
  if (f->size & 0x5555) {
    th_radix_four(f, low, f->size);
    return;
  }
  for (int32_t i = 0; i < f->size; i += 2) {
    const int32_t re = (low[i] >> 1) - (high[i] >> 1), im = (low[i + 1] >> 1) - (high[i + 1] >> 1);
    const int32_t cosine = f->twiddles[i], sine = f->twiddles[i + 1];
    for (int32_t k = i; k < i + 2; ++k) low[k] = (int16_t)(((low[k] >> 1) + (high[k] >> 1)) >> 1);
    high[i] = (int16_t)th_wrapped((re * cosine >> 16) + (im * sine >> 16));
    high[i + 1] = (int16_t)th_wrapped((im * cosine >> 16) - (re * sine >> 16));
  }
  th_radix_four(f, low, f->size / 2);
  th_radix_four(f, high, f->size / 2);
  for (int32_t i = 0; i < 2 * f->size; ++i) low[i] = (int16_t)th_wrapped(2 * (int32_t)low[i]);
}

static int32_t th_reversed(int32_t index, int32_t size) {
  int32_t reversed = 0;
  for (; size > 1; size /= 2, index /= 2) reversed = 2 * reversed + index % 2;
  return reversed;
}

/* In place: the first `bins` of the spectrum, each as its real and its imaginary part. */
static void th_real_q15(const th_fourier_q15* f, th_real* x, int32_t bins) {
  const int32_t size = f->size;
  for (int32_t i = 0; i < 2 * size; ++i) f->pairs[i] = (int16_t)th_narrowed(x[i]);
  th_complex_q15(f);
  x[0] = (th_real)(((int32_t)f->pairs[0] + f->pairs[1]) >> 1);
  x[2 * size] = (th_real)(((int32_t)f->pairs[0] - f->pairs[1]) >> 1);
  x[1] = x[2 * size + 1] = 0;
  for (int32_t i = 1; i < size; ++i) {
    const int16_t *p = f->pairs + 2 * th_reversed(i, size),
                  *q = f->pairs + 2 * th_reversed(size - i, size);
    const int64_t a_re = f->own[2 * i], a_im = f->own[2 * i + 1], b_re = f->mirrored[2 * i],
                  b_im = f->mirrored[2 * i + 1];
    const int32_t re = (int32_t)((p[0] * a_re - p[1] * a_im + q[0] * b_re + q[1] * b_im) >> 16);
    const int32_t im = (int32_t)((p[1] * a_re + p[0] * a_im + q[0] * b_im - q[1] * b_re) >> 16);
    x[2 * i] = (th_real)th_wrapped(re);
    x[2 * i + 1] = (th_real)th_wrapped(im);
    if (2 * size - i >= bins) continue;
    x[4 * size - 2 * i] = x[2 * i];
    x[4 * size - 2 * i + 1] = (th_real)th_wrapped(-im);
  }
}

/* In place: half the magnitudes of `count` pairs. `guesses` are 2^28 / sqrt(i / 32), from i = 8. */
static void th_magnitudes_q15(th_real* x, int32_t count, const int32_t* guesses) {
  for (int32_t i = 0; i < count; ++i) {
    const int64_t re = th_narrowed(x[2 * i]), im = th_narrowed(x[2 * i + 1]);
    int64_t number = (re * re + im * im) >> 1, inverse;
    int halvings = 0;
    x[i] = 0;
    if (number == 0) continue;
    for (; number < ((int64_t)1 << 29); number *= 4) ++halvings;
    inverse = guesses[(number >> 26) - 8];
    for (int step = 0; step < 3; ++step)
      inverse =
          (inverse * (((int64_t)3 << 28) - ((number * ((inverse * inverse) >> 28)) >> 31))) >> 29;
    x[i] = (th_real)((int32_t)((number * inverse) >> 28) >> halvings >> 16);
  }
}
