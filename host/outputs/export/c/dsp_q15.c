/* The 16-bit transform for the DSP extension, which takes a pair in one word. The bits are those of
 * the portable code. */

static int32_t th_limited(int32_t x) {
  __asm__("ssat %0, #16, %0" : "+r"(x));
  return x;
}

typedef uint32_t __attribute__((may_alias, aligned(2))) th_twin;

/* One instruction of two operands, and more that follow it. */
#define th_simd(instruction, a, b)                                \
  __extension__({                                                 \
    uint32_t result;                                              \
    __asm__(instruction : "=&r"(result) : "r"(a), "r"(b) : "cc"); \
    result;                                                       \
  })

static void th_stage_q15(const th_fourier_q15* f, int16_t* pairs, int32_t size, int32_t span) {
#define TH_TWO(name, a, b) th_simd(name " %0, %1, %2", a, b)
#define TH_HALF(a) TH_TWO("shadd16", a, 0)
  const int32_t gap = span / 4, step = f->size / span;
  const th_twin *const twiddles = (const th_twin*)f->twiddles, *const end = (th_twin*)pairs + size;
  for (int32_t i = 0, angle = 0; i < gap; ++i, angle += step) {
    for (th_twin* at = (th_twin*)pairs + i; at < end; at += span) {
      uint32_t a = at[0], b = at[gap], c = at[2 * gap], d = at[3 * gap], even, odd;
      if (span == size) {
        a = TH_HALF(a), b = TH_HALF(b), c = TH_HALF(c), d = TH_HALF(d);
        a = TH_HALF(a), b = TH_HALF(b), c = TH_HALF(c), d = TH_HALF(d);
      }
      even = TH_TWO("qadd16", a, c), odd = TH_TWO("qadd16", b, d);
      c = TH_TWO("qsub16", a, c), d = TH_TWO("qsub16", b, d);
      if (span == size) b = TH_TWO("qsub16", even, odd);
      even = TH_HALF(even), odd = TH_HALF(odd);
      a = span == size || span == 4 ? TH_TWO("sadd16", even, odd) : TH_TWO("shadd16", even, odd);
      if (span != size) b = TH_TWO("qsub16", even, odd), c = TH_HALF(c), d = TH_HALF(d);
      at[0] = a;
      a = TH_TWO("qsax", c, d), d = TH_TWO("qasx", c, d);
#define TH_ROTATE(pair, twiddle)                                                \
  even = TH_TWO("smuad", pair, twiddle), odd = TH_TWO("smusdx", twiddle, pair), \
  (pair) = th_simd("pkhtb %0, %1, %2, asr #16", odd, even)
      if (span != 4) {
        c = twiddles[2 * angle], TH_ROTATE(b, c);
        c = twiddles[angle], TH_ROTATE(a, c);
        c = twiddles[3 * angle], TH_ROTATE(d, c);
      }
      at[gap] = b, at[2 * gap] = a, at[3 * gap] = d;
    }
  }
}

static void th_split_q15(const th_fourier_q15* f, int16_t* bins) {
  const th_twin *const pairs = (const th_twin*)f->pairs, *const own = (const th_twin*)f->own,
                       *const mirrored = (const th_twin*)f->mirrored;
  const int32_t size = f->size, shift = __builtin_clz((uint32_t)size) + 1;
  uint32_t reversed = 0;
  for (int32_t i = 1; i < size; ++i) {
    const uint32_t q = pairs[(uint32_t)size - 1 - reversed], a = own[i], b = mirrored[i];
    uint32_t re, im;
    reversed = th_simd("rbit %0, %1\n lsr %0, %0, %2", i, shift);
    __asm__(
        "smusd %0, %2, %3\n smlad %0, %4, %5, %0\n"
        "smuadx %1, %2, %3\n smlsdx %1, %4, %5, %1\n"
        "pkhtb %0, %1, %0, asr #16"
        : "=&r"(re), "=&r"(im)
        : "r"(pairs[reversed]), "r"(a), "r"(q), "r"(b)
        : "cc");
    ((th_twin*)bins)[i] = re;
  }
}

#define th_halvings(number) ((__builtin_clz(number) - 1) / 2)
