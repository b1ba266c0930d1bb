/* Features in th_real, which the file's start defines with TH_MATH. */

static th_real th_mean(const th_real* x, int32_t count) {
  th_real rest = 0; /* around the first value, so that an offset costs no precision */
  for (int32_t i = 0; i < count; ++i) rest += x[i] - x[0];
  return x[0] + rest / (th_real)count;
}

static void th_remove_mean(th_real* x, int32_t count) {
  const th_real mean = th_mean(x, count);
  for (int32_t i = 0; i < count; ++i) x[i] -= mean;
}

static void th_standardize(float* x, int32_t count) {
  th_real rest = 0, variance = 0, deviation;
  const th_real first = x[0];
  for (int32_t i = 0; i < count; ++i) rest += (x[i] - first) / (th_real)count;
  for (int32_t i = 0; i < count; ++i)
    variance += (x[i] - first - rest) * (x[i] - first - rest) / (th_real)count;
  deviation = variance > 0 ? TH_MATH(sqrt)(variance) : 1;
  for (int32_t i = 0; i < count; ++i) x[i] = (float)((x[i] - first - rest) / deviation);
}

/* `turns` has the cosine and the sine of 2 pi k / size, for k up to half the size. */
typedef struct th_fourier {
  int32_t size;
  const th_real* turns;
  th_real *re, *im;
} th_fourier;

/* Of re, in place, for a power of two. */
static void th_radix_two(const th_fourier* f) {
  th_real *re = f->re, *im = f->im;
  for (int32_t i = 0, reversed = 0; i < f->size; ++i) {
    int32_t bit = f->size / 2;
    im[i] = 0;
    if (i < reversed) {
      const th_real other = re[reversed];
      re[reversed] = re[i];
      re[i] = other;
    }
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed ^= bit;
  }
  for (int32_t half = 1; half < f->size; half *= 2) {
    for (int32_t i = 0; i < half; ++i) {
      const th_real* turn = f->turns + i * (f->size / half);
      for (int32_t a = i, b = i + half; a < f->size; a += 2 * half, b += 2 * half) {
        const th_real odd_re = re[b] * turn[0] + im[b] * turn[1],
                      odd_im = im[b] * turn[0] - re[b] * turn[1];
        re[b] = re[a] - odd_re;
        im[b] = im[a] - odd_im;
        re[a] += odd_re;
        im[a] += odd_im;
      }
    }
  }
}

/* Of x, which is cut, or else repeated or padded with zeros, to the size. Only for a power of two
 * may x be re; any other size takes size * size steps. */
static void th_transform(const th_fourier* f, const th_real* x, int32_t count, int repeats) {
  const int32_t size = f->size, given = repeats || count > size ? size : count;
  if ((size & (size - 1)) == 0) {
    for (int32_t i = 0; i < size; ++i) f->re[i] = i < given ? x[i % count] : 0;
    th_radix_two(f);
    return;
  }
  for (int32_t bin = 0; 2 * bin <= size; ++bin) {
    /* A constant adds only to the first bin. Left in, its rounding would fill the others. */
    const th_real level = bin > 0 && given == size ? x[0] : 0;
    th_real re = 0, im = 0;
    for (int32_t i = 0, k = 0; i < given; ++i, k += k + bin < size ? bin : bin - size) {
      const th_real* turn = f->turns + 2 * (2 * k <= size ? k : size - k);
      re += (x[i % count] - level) * turn[0];
      im += (x[i % count] - level) * (2 * k <= size ? -turn[1] : turn[1]);
    }
    f->re[(size - bin) % size] = f->re[bin] = re;
    f->im[(size - bin) % size] = -im;
    f->im[bin] = im;
  }
}

/* In place: the sums of `width` values each, from `first` up to `end`. */
static void th_bins(th_real* x, int32_t first, int32_t end, int32_t count, int32_t width) {
  for (int32_t bin = 0; bin < count; ++bin) {
    th_real sum = 0;
    for (int32_t i = first + bin * width; i < first + (bin + 1) * width && i < end; ++i)
      sum += x[i];
    x[bin] = sum;
  }
}

/* `bands` has each one's first bin and its count of weights. `levels` holds frames * band_count. */
typedef struct th_mel {
  int32_t frames, hop, band_count, coefficients;
  const int32_t* bands;
  const th_real *window, *weights, *cosines;
  th_real *frame, *levels;
} th_mel;

static void th_mfcc(const th_mel* mel, const th_fourier* f, th_real gain, const float* clip,
                    float* y) {
  th_real* level = mel->levels;
  th_real most = -100;
  for (int32_t frame = 0; frame < mel->frames; ++frame) {
    const th_real* weight = mel->weights;
    for (int32_t i = 0; i < f->size; ++i)
      mel->frame[i] = mel->window[i] * gain * clip[frame * mel->hop + i];
    th_transform(f, mel->frame, f->size, 0);
    for (int32_t band = 0; band < mel->band_count; ++band, ++level) {
      th_real power = 0;
      for (int32_t i = mel->bands[2 * band], end = i + mel->bands[2 * band + 1]; i < end; ++i)
        power += *weight++ * (f->re[i] * f->re[i] + f->im[i] * f->im[i]);
      *level = power > (th_real)1e-10 ? 10 * TH_MATH(log10)(power) : -100;
      if (*level > most) most = *level;
    }
  }
  for (level = mel->levels; level < mel->levels + mel->frames * mel->band_count;
       level += mel->band_count) {
    for (int32_t k = 0; k < mel->coefficients; ++k) {
      th_real sum = 0;
      for (int32_t band = 0; band < mel->band_count; ++band)
        sum += mel->cosines[k * mel->band_count + band] *
               (level[band] > most - 80 ? level[band] : most - 80);
      *y++ = (float)sum;
    }
  }
}
