/* Spectra for Helium, where half the size is a multiple of four. A pair holds four real parts and
 * then their four imaginary ones, so all passes but the last are the portable ones. */

static void th_store_floats(const th_real* x, int32_t count, float* y) {
  for (; count >= 4; count -= 4, x += 4, y += 4) vstrwq_f32(y, vldrwq_f32(x));
  for (; count > 0; --count) *y++ = *x++;
}

#define th_turned(x, turn) vmulq_n_f32(x, turn)

#define TH_LANES 4
typedef float32x4_t th_lanes;

/* th_twist with a factor for each lane. */
#define th_twist_lanes(pair, turns, offsets)                                           \
  do {                                                                                 \
    const float32x4_t cosine = vldrwq_gather_shifted_offset_f32(turns, offsets),       \
                      sine = vldrwq_gather_shifted_offset_f32((turns) + 1, offsets),   \
                      real = vfmsq_f32(vmulq_f32((pair).re, cosine), (pair).im, sine); \
    (pair).im = vfmaq_f32(vmulq_f32((pair).re, sine), (pair).im, cosine);              \
    (pair).re = real;                                                                  \
  } while (0)

#define th_gather(pair, from, offsets)                          \
  ((pair).re = vldrwq_gather_shifted_offset_f32(from, offsets), \
   (pair).im = vldrwq_gather_shifted_offset_f32((from) + 4, offsets))

#define th_scatter(to, offsets, re, im, lanes)                  \
  (vstrwq_scatter_shifted_offset_p_f32(to, offsets, re, lanes), \
   vstrwq_scatter_shifted_offset_p_f32((to) + 4, offsets, im, lanes))

/* A block in each lane. The pairs and the factors are padded to four blocks. */
static void th_last_four(const th_pass* pass, th_pair* x) {
  const uint32x4_t apart = vidupq_n_u32(0, 8), turns_apart = vmulq_n_u32(vidupq_n_u32(0, 2), 3);
  const th_turn* turns = pass->turns;
  float* at = (float*)x;
  for (int32_t rest = pass->blocks; rest > 0; rest -= 4, at += 32, turns += 24) {
    th_pair a, b, c, d;
    th_gather(b, at + 1, apart);
    th_twist_lanes(b, turns, turns_apart);
    th_gather(d, at + 3, apart);
    th_twist_lanes(d, turns + 4, turns_apart);
    th_gather(c, at + 2, apart);
    th_twist_lanes(c, turns + 2, turns_apart);
    th_gather(a, at, apart);
    th_four_points(a, b, c, d);
#define TH_PUT(part, pair)                                          \
  vstrwq_scatter_shifted_offset_f32(at + (part), apart, (pair).re), \
      vstrwq_scatter_shifted_offset_f32(at + 4 + (part), apart, (pair).im)
    TH_PUT(0, a), TH_PUT(1, b), TH_PUT(2, c), TH_PUT(3, d);
  }
}

static th_real th_load(const th_fourier* f, const th_real* x, th_real level) {
  const uint32x4_t even = vidupq_n_u32(0, 2);
  const th_turn* window = f->window;
  float* y = f->work;
  for (const th_real* end = x + f->size; x != end; x += 8, y += 8) {
    float32x4_t re = vsubq_n_f32(vldrwq_gather_shifted_offset_f32(x, even), level),
                im = vsubq_n_f32(vldrwq_gather_shifted_offset_f32(x + 1, even), level);
    if (window) {
      re = vmulq_f32(re, vldrwq_gather_shifted_offset_f32(window, even));
      im = vmulq_f32(im, vldrwq_gather_shifted_offset_f32(window + 1, even));
      window += 8;
    }
    vstrwq_f32(y, re);
    vstrwq_f32(y + 4, im);
  }
  return 1;
}

/* Where the real parts of these places are. */
#define th_lane_offsets(places) vaddq_u32(places, vbicq_n_u32(places, 3))

/* The order and the factors are padded to four bins. */
static void th_split(const th_fourier* f) {
  const int32_t half = f->size / 2;
  const uint32x4_t even = vidupq_n_u32(0, 2), backward = vddupq_n_u32(3, 1);
  const th_offset* const order = f->order;
  const th_turn* const turns = f->turns;
  float* const z = f->work;
  z[2 * half] = z[0];
  z[2 * half + 4] = z[4];
  for (int32_t bin = 0; bin <= half / 2; bin += 4) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(half / 2 + 1 - bin));
    uint32x4_t low = vldrhq_u32(order + bin),
               high = vldrhq_gather_shifted_offset_u32(order + half - bin - 3, backward);
    th_pair p, q, odd;
    low = th_lane_offsets(low), high = th_lane_offsets(high);
    th_gather(p, z, low);
    th_gather(q, z, high);
    odd.re = p.im + q.im, odd.im = q.re - p.re;
    p.re += q.re, p.im -= q.im;
    th_twist_lanes(odd, turns + 2 * bin, even);
    th_scatter(z, low, p.re + odd.re, p.im + odd.im, lanes);
    th_scatter(z, high, p.re - odd.re, odd.im - p.im, lanes);
  }
}

/* This and the roots write whole vectors, for which the bins have room. */
static void th_square_bins(const th_fourier* f, th_real unit) {
  const float* const z = f->work;
  float* y = f->bins;
  for (const th_offset *at = f->order, *end = at + f->size / 2; at <= end; at += 4, y += 4) {
    const uint32x4_t places = vldrhq_u32(at), offsets = th_lane_offsets(places);
    th_pair p;
    th_gather(p, z, offsets);
    vstrwq_f32(y, vmulq_n_f32(vfmaq_f32(vmulq_f32(p.re, p.re), p.im, p.im), unit * unit));
  }
}

/* Helium has no root. Halving the bits guesses the inverse root, and Newton's method refines it. */
static void th_roots(th_real* x, int32_t count) {
  for (; count > 0; count -= 4, x += 4) {
    const float32x4_t square = vldrwq_f32(x), half = vmulq_n_f32(square, -0.5f);
    float32x4_t inverse = vreinterpretq_f32_u32(
        vsubq_u32(vdupq_n_u32(0x5F3759DF), vshrq_n_u32(vreinterpretq_u32_f32(square), 1)));
    inverse = vmulq_f32(inverse, vfmasq_n_f32(vmulq_f32(half, inverse), inverse, 1.5f));
    inverse = vmulq_f32(inverse, vfmasq_n_f32(vmulq_f32(half, inverse), inverse, 1.5f));
    inverse = vmulq_f32(inverse, vfmasq_n_f32(vmulq_f32(half, inverse), inverse, 1.5f));
    vstrwq_f32(x, vmulq_f32(square, inverse));
  }
}

static float th_peak(const float* x, int32_t count) {
  float32x4_t most = vdupq_n_f32(0);
  for (; count >= 4; count -= 4, x += 4) most = vmaxnmaq_f32(most, vldrwq_f32(x));
  most = vmaxnmaq_f32(most, vldrwq_z_f32(x, vctp32q((uint32_t)count)));
  return vmaxnmavq_f32(0, most);
}

static th_wave th_weighted(const th_wave* x, const th_turn* weights, int32_t count) {
  const mve_pred16_t rest = vctp32q((uint32_t)count & 3);
  float32x4_t sums = vmulq_f32(vldrwq_z_f32(x, rest), vldrwq_z_f32(weights, rest));
  for (int32_t i = count & 3; i < count; i += 4)
    sums = vfmaq_f32(sums, vldrwq_f32(x + i), vldrwq_f32(weights + i));
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}
