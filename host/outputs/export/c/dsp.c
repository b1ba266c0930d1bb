/* Products for the DSP extension, whose SMLAD multiplies two pairs of 16-bit numbers. A word of
 * weights widens into its bytes 0 and 2, and 1 and 3, so the inputs are paired in the same way.
 * The assembly saves its own registers, so that it builds whatever the compiler reserves. */

/* From [depth][4] bytes in the upper half of `work` to [depth / 2][4] pairs in all of it. */
static const th_byte* th_arrange(th_byte* tile, int32_t depth, th_byte* work) {
  register th_byte* from __asm__("r0") = tile;
  register th_byte* to __asm__("r1") = work;
  register int32_t rest __asm__("r2") = depth;
  __asm__ volatile(
      "push {r4-r9}\n"
      "1: ldm r0!, {r3, r4, r5, r6}\n"
      "pkhbt r12, r3, r5, lsl #16\n"
      "pkhtb r5, r5, r3, asr #16\n"
      "pkhbt r8, r4, r6, lsl #16\n"
      "pkhtb lr, r6, r4, asr #16\n"
      "uxtb16 r3, r12\n"
      "uxtb16 r4, r12, ror #8\n"
      "uxtb16 r6, r5, ror #8\n"
      "uxtb16 r5, r5\n"
      "uxtb16 r7, r8\n"
      "uxtb16 r8, r8, ror #8\n"
      "uxtb16 r9, lr\n"
      "uxtb16 r12, lr, ror #8\n"
      "stm r1!, {r3-r9, r12}\n"
      "subs r2, #4\n"
      "bne 1b\n"
      "pop {r4-r9}"
      : "+r"(from), "+r"(to), "+r"(rest)
      :
      : "r3", "r12", "lr", "cc", "memory");
  return work;
}

/* r0 walks the tile up to r12, r1 the weights and lr the biases; r2 to r5 are the sums. The stack
 * has the job's shifts, y, stride, end, tile and depth. ASRS leaves a level's parity in the carry.
 */
static void th_multiply(const th_rows* job) {
#define TH_PAIR(rotation)                                                   \
  "ldm r0!, {r6-r9}\n sxtb16 r11, r10" rotation                             \
  "\n"                                                                      \
  "smlad r2, r6, r11, r2\n smlad r3, r7, r11, r3\n smlad r4, r8, r11, r4\n" \
  "smlad r5, r9, r11, r5\n"
#define TH_WORD "ldr r10, [r1], #4\n" TH_PAIR("") TH_PAIR(", ror #8")
#define TH_STORE(sum, place)                                            \
  "asrs r0, " sum ", r9\n adc " sum ", " sum ", #0\n asr " sum ", " sum \
  ", r8\n"                                                              \
  "usat " sum ", #8, " sum "\n strb " sum ", [r7, #" place "]\n"
  register const th_rows* first __asm__("r0") = job;
  /* clang-format off */
  __asm__ volatile(
      "push {r4-r11}\n"
      "ldm r0, {r1, r6-r11, lr}\n"
      "add r12, r10, r11, lsl #3\n"
      "push {r6-r11}\n"
      "1: ldr r2, [lr], #4\n mov r3, r2\n mov r4, r2\n mov r5, r2\n"
      "mov r0, r10\n"
      "tst r11, #4\n"
      "bne 3f\n"
      "2:" TH_WORD
      "3:" TH_WORD
      "cmp r0, r12\n"
      "bne 2b\n"
      "ldrd r6, r7, [sp]\n"
      "cbz r6, 4f\n"
      "ldrb r8, [r6], #1\n"
      "add r9, r8, #1\n"
      TH_STORE("r2", "0") TH_STORE("r3", "1") TH_STORE("r4", "2") TH_STORE("r5", "3")
      "ldrd r8, r9, [sp, #8]\n"
      "add r7, r8\n"
      "strd r6, r7, [sp]\n"
      "ldrd r10, r11, [sp, #16]\n"
      "cmp lr, r9\n"
      "bne 1b\n"
      "b 5f\n"
      "4: stm r7, {r2-r5}\n"
      "5: add sp, #24\n"
      "pop {r4-r11}"
      : "+r"(first) : : "r1", "r2", "r3", "r12", "lr", "cc", "memory");
  /* clang-format on */
}

static const th_byte* th_column(const th_byte* x, int32_t pitch, th_byte* work) {
  const th_byte* const end = x + pitch;
  th_word* pairs = (th_word*)work;
  do {
    const uint32_t word = *(const th_word*)x;
    pairs[0] = word & 0x00FF00FFu;
    pairs[1] = word >> 8 & 0x00FF00FFu;
    pairs += 2;
  } while ((x += 4) != end);
  return work;
}

/* Sixteen weights at a time. */
static int32_t th_dot_levels(const int_least8_t* weights, const th_byte* column, int32_t depth,
                             int32_t sum) {
#define TH_FOUR(word, even, odd)                \
  "sxtb16 r12, " word "\n smlad r3, r12, " even \
  ", r3\n"                                      \
  "sxtb16 r12, " word ", ror #8\n smlad r3, r12, " odd ", r3\n"
  register const int_least8_t* row __asm__("r0") = weights;
  register const th_byte* pairs __asm__("r1") = column;
  register int32_t rest __asm__("r2") = depth;
  register int32_t total __asm__("r3") = sum;
  /* clang-format off */
  __asm__ volatile(
      "push {r4-r11}\n"
      "1: ldm r0!, {r4-r7}\n"
      "ldm r1!, {r8-r11}\n" TH_FOUR("r4", "r8", "r9") TH_FOUR("r5", "r10", "r11")
      "ldm r1!, {r8-r11}\n" TH_FOUR("r6", "r8", "r9") TH_FOUR("r7", "r10", "r11")
      "subs r2, #16\n"
      "bgt 1b\n"
      "pop {r4-r11}"
      : "+r"(row), "+r"(pairs), "+r"(rest), "+r"(total) : : "r12", "cc", "memory");
  /* clang-format on */
  return total;
}
