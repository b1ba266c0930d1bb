/* For Arm cores that load a word from any address: four bytes at a time. */

typedef uint32_t __attribute__((may_alias, aligned(1))) th_word;

static int32_t th_total(const th_byte* x, int32_t count) {
  const th_byte* const end = x + count;
  int32_t sum = 0;
  for (; end - x >= 4; x += 4)
    __asm__("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(*(const th_word*)x), "r"(0));
  for (; x != end; ++x) sum += *x;
  return sum;
}

/* It reads and writes up to three bytes past a row, for which both have room. */
static const int_least8_t* th_unpack(const th_product* layer, int32_t out, th_byte* work) {
  const int32_t bits = layer->bits, count = layer->pitch * bits / 8;
  const uint32_t mask = bits == 4 ? 0xF0F0F0F0u : 0xC0C0C0C0u;
  const int_least8_t *const packed = layer->weights + out * count, *const end = packed + count;
  int_least8_t *const row = (int_least8_t*)work + layer->spare, *part = row;
  for (int32_t shift = 0; shift < 8; shift += bits, part += count) {
    const int_least8_t* from = packed;
    th_word* to = (th_word*)part;
    do *to++ = *(const th_word*)from << shift & mask;
    while ((from += 4) < end);
  }
  return row;
}

static void th_collect(const th_offset* offsets, int32_t depth, const th_byte* const at[4],
                       th_byte* tile) {
  const th_byte *const a = at[0], *const b = at[1], *const c = at[2], *const d = at[3];
  const th_offset* const end = offsets + depth;
  if (b == a + 1 && c == a + 2 && d == a + 3) {
    th_word* words = (th_word*)tile;
    do {
      words[0] = *(const th_word*)(a + offsets[0]);
      words[1] = *(const th_word*)(a + offsets[1]);
      words[2] = *(const th_word*)(a + offsets[2]);
      words[3] = *(const th_word*)(a + offsets[3]);
      words += 4;
    } while ((offsets += 4) != end);
    return;
  }
  do {
    const th_offset first = offsets[0], second = offsets[1];
    tile[0] = a[first], tile[1] = b[first], tile[2] = c[first], tile[3] = d[first];
    tile[4] = a[second], tile[5] = b[second], tile[6] = c[second], tile[7] = d[second];
    tile += 8;
  } while ((offsets += 2) != end);
}

static void th_copy_plane(int32_t height, int32_t width, int32_t pitch, const th_byte* x,
                          th_byte* plane) {
  const int32_t last = width - 4;
  do {
    int32_t i = 0;
    if (last < 0) {
      do plane[i] = x[i];
      while (++i < width);
    } else {
      do *(th_word*)(plane + i) = *(const th_word*)(x + i);
      while ((i += 4) < last);
      *(th_word*)(plane + last) = *(const th_word*)(x + last);
    }
    x += width;
    plane += pitch;
  } while (--height > 0);
}
