/* The Fourier transform of real values, of any length. An even length is a complex transform of
 * half of it. The passes work in place, and leave the bins in an order that a table gives. */

/* What a transform holds: a real, or in fixed point a whole number of its unit. */
typedef th_real th_wave;

/* A factor from -1 to 1. */
#define TH_TURN(x) ((th_real)(x))
typedef th_real th_turn;

#define th_turned(x, turn) ((x) * (turn))

/* The waves that a pass takes at once. */
#define TH_LANES 1
typedef th_wave th_lanes;

typedef struct th_pair {
  th_lanes re, im;
} th_pair;

/* Multiplies a pair by a complex factor. */
#define th_twist(pair, cosine, sine)                                                 \
  do {                                                                               \
    const th_lanes real = th_turned((pair).re, cosine) - th_turned((pair).im, sine); \
    (pair).im = th_turned((pair).re, sine) + th_turned((pair).im, cosine);           \
    (pair).re = real;                                                                \
  } while (0)

/* Each block has `radix` parts of `gap` pairs, and a factor for each part but the first. Those of
 * the first block are 1. */
typedef struct th_pass {
  void (*run)(const struct th_pass* pass, th_pair* x);
  int32_t radix, blocks, gap;
  const th_turn* turns;
  const struct th_pass* next;
} th_pass;

static void th_radix_two(const th_pass* pass, th_pair* x) {
  const int32_t gap = pass->gap / TH_LANES, blocks = pass->blocks;
  const th_turn* turns = pass->turns;
  for (int32_t block = 0; block < blocks; ++block, turns += 2, x += gap) {
    const th_turn cosine = turns[0], sine = turns[1];
    for (const th_pair* end = x + gap; x != end; ++x) {
      const th_lanes re = x->re, im = x->im;
      th_pair b;
      b.re = x[gap].re, b.im = x[gap].im;
      if (block > 0) th_twist(b, cosine, sine);
      x->re = re + b.re, x->im = im + b.im;
      x[gap].re = re - b.re, x[gap].im = im - b.im;
    }
  }
}

static void th_radix_three(const th_pass* pass, th_pair* x) {
  const int32_t gap = pass->gap / TH_LANES, blocks = pass->blocks;
  const th_turn* turns = pass->turns;
  for (int32_t block = 0; block < blocks; ++block, turns += 4, x += 2 * gap) {
    const th_turn t0 = turns[0], t1 = turns[1], t2 = turns[2], t3 = turns[3];
    for (const th_pair* end = x + gap; x != end; ++x) {
      th_pair b, c, middle, side;
      b.re = x[gap].re, b.im = x[gap].im, c.re = x[2 * gap].re, c.im = x[2 * gap].im;
      if (block > 0) {
        th_twist(b, t0, t1);
        th_twist(c, t2, t3);
      }
      side.re = th_turned(b.im - c.im, TH_TURN(0.8660254037844386));
      side.im = th_turned(c.re - b.re, TH_TURN(0.8660254037844386));
      middle.re = x->re - th_turned(b.re + c.re, TH_TURN(0.5));
      middle.im = x->im - th_turned(b.im + c.im, TH_TURN(0.5));
      x->re += b.re + c.re, x->im += b.im + c.im;
      x[gap].re = middle.re + side.re, x[gap].im = middle.im + side.im;
      x[2 * gap].re = middle.re - side.re, x[2 * gap].im = middle.im - side.im;
    }
  }
}

/* The transform of four pairs, in place. */
#define th_four_points(a, b, c, d)                                        \
  do {                                                                    \
    const th_lanes even_re = (a).re + (c).re, level_re = (a).re - (c).re; \
    const th_lanes odd_re = (b).re + (d).re, side_im = (d).re - (b).re;   \
    const th_lanes even_im = (a).im + (c).im, level_im = (a).im - (c).im; \
    const th_lanes odd_im = (b).im + (d).im, side_re = (b).im - (d).im;   \
    (a).re = even_re + odd_re, (a).im = even_im + odd_im;                 \
    (b).re = level_re + side_re, (b).im = level_im + side_im;             \
    (c).re = even_re - odd_re, (c).im = even_im - odd_im;                 \
    (d).re = level_re - side_re, (d).im = level_im - side_im;             \
  } while (0)

static void th_radix_four(const th_pass* pass, th_pair* x) {
  const int32_t gap = pass->gap / TH_LANES, blocks = pass->blocks;
  const th_turn* turns = pass->turns;
  for (int32_t block = 0; block < blocks; ++block, turns += 6, x += 3 * gap) {
    const th_turn t0 = turns[0], t1 = turns[1], t2 = turns[2], t3 = turns[3], t4 = turns[4],
                  t5 = turns[5];
    for (const th_pair* end = x + gap; x != end; ++x) {
      th_pair b, c, d;
      b.re = x[gap].re, b.im = x[gap].im, c.re = x[2 * gap].re, c.im = x[2 * gap].im;
      d.re = x[3 * gap].re, d.im = x[3 * gap].im;
      if (block > 0) {
        th_twist(b, t0, t1);
        th_twist(c, t2, t3);
        th_twist(d, t4, t5);
      }
      th_four_points(*x, b, c, d);
      x[gap].re = b.re, x[gap].im = b.im, x[2 * gap].re = c.re, x[2 * gap].im = c.im;
      x[3 * gap].re = d.re, x[3 * gap].im = d.im;
    }
  }
}

/* The pass whose parts are single pairs, which is no other pass where there is one lane. */
static void th_last_four(const th_pass* pass, th_pair* x) {
  th_radix_four(pass, x);
}

static void th_radix_five(const th_pass* pass, th_pair* x) {
  const th_turn cos_1 = TH_TURN(0.30901699437494745), cos_2 = TH_TURN(-0.8090169943749475),
                sin_1 = TH_TURN(0.9510565162951535), sin_2 = TH_TURN(0.5877852522924731);
  const int32_t gap = pass->gap / TH_LANES, blocks = pass->blocks;
  const th_turn* turns = pass->turns;
  for (int32_t block = 0; block < blocks; ++block, turns += 8, x += 4 * gap) {
    for (const th_pair* end = x + gap; x != end; ++x) {
      th_pair b, c, d, e, outer, inner, middle, side;
      b.re = x[gap].re, b.im = x[gap].im, c.re = x[2 * gap].re, c.im = x[2 * gap].im;
      d.re = x[3 * gap].re, d.im = x[3 * gap].im, e.re = x[4 * gap].re, e.im = x[4 * gap].im;
      if (block > 0) {
        th_twist(b, turns[0], turns[1]);
        th_twist(c, turns[2], turns[3]);
        th_twist(d, turns[4], turns[5]);
        th_twist(e, turns[6], turns[7]);
      }
      outer.re = b.re + e.re, outer.im = b.im + e.im, b.re -= e.re, b.im -= e.im;
      inner.re = c.re + d.re, inner.im = c.im + d.im, c.re -= d.re, c.im -= d.im;
      middle.re = x->re + th_turned(outer.re, cos_1) + th_turned(inner.re, cos_2);
      middle.im = x->im + th_turned(outer.im, cos_1) + th_turned(inner.im, cos_2);
      side.re = th_turned(b.im, sin_1) + th_turned(c.im, sin_2);
      side.im = th_turned(b.re, sin_1) + th_turned(c.re, sin_2);
      x[gap].re = middle.re + side.re, x[gap].im = middle.im - side.im;
      x[4 * gap].re = middle.re - side.re, x[4 * gap].im = middle.im + side.im;
      middle.re = x->re + th_turned(outer.re, cos_2) + th_turned(inner.re, cos_1);
      middle.im = x->im + th_turned(outer.im, cos_2) + th_turned(inner.im, cos_1);
      side.re = th_turned(b.im, sin_2) - th_turned(c.im, sin_1);
      side.im = th_turned(b.re, sin_2) - th_turned(c.re, sin_1);
      x[2 * gap].re = middle.re + side.re, x[2 * gap].im = middle.im - side.im;
      x[3 * gap].re = middle.re - side.re, x[3 * gap].im = middle.im + side.im;
      x->re += outer.re + inner.re, x->im += outer.im + inner.im;
    }
  }
}

/* For a larger prime, in steps that grow with its square. The roots of 1 follow the factors, and
 * there is room for one part of each after the pairs. */
static void th_radix_odd(const th_pass* pass, th_pair* x) {
  const int32_t gap = pass->gap / TH_LANES, radix = pass->radix;
  const th_turn *turns = pass->turns, *const roots = turns + pass->blocks * 2 * (radix - 1);
  th_pair* const parts = x + pass->blocks * radix * gap;
  for (int32_t block = 0; block < pass->blocks; ++block) {
    for (const th_pair* end = x + gap; x != end; ++x) {
      parts[0] = *x;
      /* The sums of opposite parts go in the first half, and their differences in the second. */
      for (int32_t i = 1, j = radix - 1; i < j; ++i, --j) {
        th_pair b = x[i * gap], c = x[j * gap];
        if (block > 0) {
          th_twist(b, turns[2 * i - 2], turns[2 * i - 1]);
          th_twist(c, turns[2 * j - 2], turns[2 * j - 1]);
        }
        parts[i].re = b.re + c.re, parts[i].im = b.im + c.im;
        parts[j].re = b.re - c.re, parts[j].im = b.im - c.im;
        x->re += parts[i].re, x->im += parts[i].im;
      }
      for (int32_t bin = 1; 2 * bin < radix; ++bin) {
        th_lanes re = parts->re, im = parts->im, side_re = re - re, side_im = side_re;
        for (int32_t i = 1, k = bin; 2 * i < radix; ++i, k += k + bin < radix ? bin : bin - radix) {
          re += th_turned(parts[i].re, roots[2 * k]);
          im += th_turned(parts[i].im, roots[2 * k]);
          side_re += th_turned(parts[radix - i].im, roots[2 * k + 1]);
          side_im += th_turned(parts[radix - i].re, roots[2 * k + 1]);
        }
        x[bin * gap].re = re - side_re, x[bin * gap].im = im + side_im;
        x[(radix - bin) * gap].re = re + side_re, x[(radix - bin) * gap].im = im - side_im;
      }
    }
    turns += 2 * (radix - 1);
    x += (radix - 1) * gap;
  }
}

/* `window` may be null, as may `leakage`, which has the window's own bins. `turns` are th_split's,
 * and `order` has the place of each bin up to half the size. The results go to `bins`. */
typedef struct th_fourier {
  int32_t size;
  const th_pass* passes;
  const th_turn *window, *turns;
  const th_real* leakage;
  const th_offset* order;
  th_wave* work;
  th_real* bins;
} th_fourier;

/* Fills the work area with x - level, times any window. Returns their unit. */
static th_real th_load(const th_fourier* f, const th_real* x, th_real level) {
  const th_real* const end = x + f->size;
  const th_turn* window = f->window;
  th_wave* y = f->work;
  if (window) {
    while (x != end) *y++ = (*x++ - level) * *window++;
  } else {
    while (x != end) *y++ = *x++ - level;
  }
  return 1;
}

/* From the transform of the values taken as pairs to twice that of the values. */
static void th_split(const th_fourier* f) {
  th_pair* const z = (th_pair*)f->work;
  const th_turn* turns = f->turns;
  z[f->size / 2] = z[0];
  for (const th_offset *low = f->order, *high = low + f->size / 2; low <= high;
       ++low, --high, turns += 2) {
    th_pair *const p = z + *low, *const q = z + *high, odd;
    const th_wave re = p->re + q->re, im = p->im - q->im;
    odd.re = p->im + q->im, odd.im = q->re - p->re;
    th_twist(odd, turns[0], turns[1]);
    p->re = re + odd.re, p->im = im + odd.im;
    q->re = re - odd.re, q->im = odd.im - im;
  }
}

/* Returns the unit of the bins in the work area, and gives bin 0 apart. The first value is taken
 * off all of them, since an offset's rounding would fill the other bins. Under a window, that needs
 * the leakage, which the caller adds. */
static th_real th_transform(const th_fourier* f, const th_real* x, th_real* first) {
  const th_real level = f->window && !f->leakage ? 0 : x[0];
  th_real unit = th_load(f, x, level);
  for (int32_t i = f->size % 2 ? f->size - 1 : -1; i >= 0; --i) {
    f->work[2 * i] = f->work[i];
    f->work[2 * i + 1] = 0;
  }
  for (const th_pass* pass = f->passes; pass; pass = pass->next) pass->run(pass, (th_pair*)f->work);
  if (f->size % 2 == 0) {
    th_split(f);
    unit /= 2;
  }
  *first = (th_real)f->work[0] * unit + (f->leakage ? f->leakage[0] : (th_real)f->size) * level;
  return unit;
}

static void th_square_bins(const th_fourier* f, th_real unit) {
  const th_pair* const z = (const th_pair*)f->work;
  th_real* y = f->bins;
  for (const th_offset *at = f->order, *end = at + f->size / 2 + 1; at != end; ++at)
    *y++ = (z[*at].re * z[*at].re + z[*at].im * z[*at].im) * (unit * unit);
}

/* The squares of the magnitudes of the bins up to half the size. x may be f->bins. */
static void th_powers(const th_fourier* f, const th_real* x) {
  th_real first;
  th_square_bins(f, th_transform(f, x, &first));
  f->bins[0] = first * first;
}

static void th_roots(th_real* x, int32_t count) {
  for (const th_real* end = x + count; x != end; ++x) *x = TH_MATH(sqrt)(TH_MATH(fabs)(*x));
}

static void th_magnitudes(const th_fourier* f, const th_real* x) {
  th_powers(f, x);
  th_roots(f->bins, f->size / 2 + 1);
}

/* The same in reals, which is slower. It adds any leakage. With `rounded`, both parts of a bin are
 * divided, and then rounded by that. */
static void th_real_magnitudes(const th_fourier* f, const th_real* x, th_real divisor,
                               th_real (*rounded)(th_real)) {
  const th_real level = x[0], *const leakage = f->leakage;
  th_real first, *const bins = f->bins;
  const th_real unit = th_transform(f, x, &first);
  for (int32_t bin = 0; bin <= f->size / 2; ++bin) {
    const th_wave* const at = f->work + f->order[bin] + f->order[bin] / TH_LANES * TH_LANES;
    th_real re = (th_real)at[0] * unit, im = (th_real)at[TH_LANES] * unit;
    if (leakage) re += level * leakage[2 * bin], im += level * leakage[2 * bin + 1];
    if (bin == 0) re = first;
    if (rounded) re = rounded(re / divisor), im = rounded(im / divisor);
    bins[bin] = re * re + im * im;
  }
  th_roots(bins, f->size / 2 + 1);
}
