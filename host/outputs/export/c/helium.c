/* The layers in integers for Helium. Its VMLADAVA multiplies 16 pairs of signed bytes, so the
 * inputs of a product lose TH_CENTRE, and its rows of weights are padded to 16. */

/* th_narrow for four sums, of which it stores the first `count`. */
static inline __attribute__((always_inline)) void th_store_lanes(int32x4_t sums, int32_t shift,
                                                                 int32_t count, th_byte* y) {
  sums = vaddq_s32(sums, vandq_s32(vshlq_r_s32(sums, -shift), vdupq_n_s32(1)));
  sums = vminq_s32(vmaxq_s32(vshlq_r_s32(sums, -shift), vdupq_n_s32(0)), vdupq_n_s32(255));
  if (__builtin_constant_p(count) && count >= 4) {
    vstrbq_s32((int8_t*)y, sums);
  } else {
    vstrbq_p_s32((int8_t*)y, sums, vctp32q((uint32_t)count));
  }
}

static void th_quantize(int32_t channels, int32_t length, const float* factors, const float* shifts,
                        float offset, const th_grid* grid, const float* x, th_byte* y) {
  const int32_t base = th_bits(offset), rest = grid->zero - base;
  const int32x4_t low = vdupq_n_s32(base + grid->low), high = vdupq_n_s32(base + grid->high);
  for (int32_t channel = 0; channel < channels; ++channel, x += length, y += length) {
    const float32x4_t factor = vdupq_n_f32(factors ? factors[channel] : 1);
    const float shift = factors ? shifts[channel] : 0;
    for (int32_t i = 0; i < length; i += 4) {
      const mve_pred16_t lanes = vctp32q((uint32_t)(length - i));
      const float32x4_t value = vfmasq_n_f32(vldrwq_z_f32(x + i, lanes), factor, shift);
      const int32x4_t bits = vreinterpretq_s32_f32(vaddq_n_f32(value, offset));
      vstrbq_p_s32((int8_t*)y + i, vaddq_n_s32(vminq_s32(vmaxq_s32(bits, low), high), rest), lanes);
    }
  }
}

static void th_add_levels(int32_t count, const th_byte* a, int32_t a_factor, const th_byte* b,
                          int32_t b_factor, int32_t offset, int32_t shift, th_byte* y) {
  for (; count >= 4; count -= 4, a += 4, b += 4, y += 4) {
    const int32x4_t sums = vmlasq_n_s32((int32x4_t)vldrbq_u32(a), vdupq_n_s32(a_factor), offset);
    th_store_lanes(vmlaq_n_s32(sums, (int32x4_t)vldrbq_u32(b), b_factor), shift, 4, y);
  }
  for (int32_t i = 0; i < count; ++i) {
    int32_t sum = a[i] * a_factor + (b[i] * b_factor + offset);
    th_narrow(sum, shift);
    y[i] = (th_byte)sum;
  }
}

/* In place, from [depth][4] to [depth / 16][4][16]. */
static const th_byte* th_arrange(th_byte* tile, int32_t depth, th_byte* work) {
  __asm__ volatile(
      "dls lr, %1\n"
      "1: vld40.8 {q0, q1, q2, q3}, [%0]\n"
      "vld41.8 {q0, q1, q2, q3}, [%0]\n"
      "vld42.8 {q0, q1, q2, q3}, [%0]\n"
      "vld43.8 {q0, q1, q2, q3}, [%0]\n"
      "vsub.i8 q0, q0, %2\n vstrb.8 q0, [%0], #16\n"
      "vsub.i8 q1, q1, %2\n vstrb.8 q1, [%0], #16\n"
      "vsub.i8 q2, q2, %2\n vstrb.8 q2, [%0], #16\n"
      "vsub.i8 q3, q3, %2\n vstrb.8 q3, [%0], #16\n"
      "le lr, 1b"
      : "+&r"(tile)
      : "r"((depth + 15) >> 4), "r"(TH_CENTRE)
      : "q0", "q1", "q2", "q3", "lr", "memory");
  return work;
}

/* r0 walks the tile from r10, r1 the weights, r3 the shifts, r5 the outputs, and r12 the biases up
 * to r9. The sums are in r2, r4, r6 and r8. It saves its own registers, whatever the compiler
 * reserves. */
static void th_multiply(const th_rows* job) {
  register const th_rows* first __asm__("r0") = job;
  __asm__ volatile(
      "push {r4-r11}\n"
      "ldm r0, {r1, r3, r5, r7, r9-r12}\n"
      "add r11, #15\n"
      "lsr r11, r11, #4\n"
      "vmov.i32 q3, #1\n"
      "1: ldr r2, [r12], #4\n mov r4, r2\n mov r6, r2\n mov r8, r2\n"
      "mov r0, r10\n"
      "dls lr, r11\n"
      "2: vldrb.8 q0, [r1], #16\n"
      "vldrb.8 q1, [r0], #64\n vmladava.s8 r2, q0, q1\n"
      "vldrb.8 q2, [r0, #-48]\n vmladava.s8 r4, q0, q2\n"
      "vldrb.8 q1, [r0, #-32]\n vmladava.s8 r6, q0, q1\n"
      "vldrb.8 q2, [r0, #-16]\n vmladava.s8 r8, q0, q2\n"
      "le lr, 2b\n"
      "vmov q1[2], q1[0], r2, r6\n"
      "vmov q1[3], q1[1], r4, r8\n"
      "cbz r3, 3f\n"
      "ldrb r0, [r3], #1\n"
      "negs r0, r0\n"
      "vmov q2, q1\n vshl.s32 q2, r0\n vand q2, q2, q3\n"
      "vadd.i32 q1, q1, q2\n vshl.s32 q1, r0\n"
      "vqmovunb.s32 q1, q1\n vqmovnb.u16 q1, q1\n"
      "vstrb.32 q1, [r5]\n"
      "add r5, r7\n"
      "cmp r12, r9\n"
      "bne 1b\n"
      "b 4f\n"
      "3: vstrw.32 q1, [r5]\n"
      "4: pop {r4-r11}"
      : "+r"(first)
      :
      : "r1", "r2", "r3", "r12", "lr", "q0", "q1", "q2", "q3", "cc", "memory");
}

static const th_byte* th_column(const th_byte* x, int32_t pitch, th_byte* work) {
  for (int32_t i = 0; i < pitch; i += 16)
    vstrbq_u8(work + i, vsubq_n_u8(vldrbq_u8(x + i), TH_CENTRE));
  return work;
}

static int32_t th_dot_levels(const int_least8_t* weights, const th_byte* column, int32_t depth,
                             int32_t sum) {
  register int32_t total __asm__("r2") = sum;
  __asm__ volatile(
      "dls lr, %3\n"
      "1: vldrb.8 q0, [%1], #16\n"
      "vldrb.8 q1, [%2], #16\n"
      "vmladava.s8 %0, q0, q1\n"
      "le lr, 1b"
      : "+r"(total), "+r"(weights), "+r"(column)
      : "r"((depth + 15) >> 4)
      : "q0", "q1", "lr", "memory");
  return total;
}
