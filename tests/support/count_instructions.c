/* Prints the instructions of an export's calls. Under QEMU's -icount, time is instructions, so
 * SysTick counts them, in a unit that a loop of known length gives. */
#include <math.h>
#include <stdio.h>

#include "model.h"

#define SYSTICK ((volatile uint32_t*)0xE000E010) /* control, reload and current value */
#define KNOWN_INSTRUCTIONS 2000000

/* A sample like the training data, since software floating point is quicker for some values. */
static const float raw[MODEL_RAW_SIZE] = {
#include "sample.inc"
};
static float input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE], answers[MODEL_ANSWERS];

static void known_loop(void) {
  uint32_t rounds = KNOWN_INSTRUCTIONS / 2;
  __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(rounds) : : "cc");
}

static void features(void) {
  model_features(raw, input);
}

static void model(void) {
  model_run(input, output);
  model_answers(input, output, answers);
}

#ifdef MODEL_STREAMS
#define STORED_ROWS 256
static model_stream stream;
static int16_t rows[STORED_ROWS][MODEL_CHANNELS];

static void next_result(void) {
  static uint32_t pushed;
  while (!model_push_int16(&stream, rows[pushed++ % STORED_ROWS])) {
  }
}
#endif

static uint64_t ticks_of(void (*call)(void)) {
  SYSTICK[1] = 0xFFFFFF, SYSTICK[2] = 0, SYSTICK[0] = 5;
  while (SYSTICK[2] == 0) {
  }
  const uint32_t start = SYSTICK[2];
  (void)SYSTICK[0];
  call();
  const uint32_t end = SYSTICK[2];
  if (SYSTICK[0] >> 16 & 1) puts("overflow 1");
  return start - end;
}

static void report(const char* name, void (*call)(void)) {
  const uint64_t unit = ticks_of(known_loop);
  printf("%s %lu\n", name, (unsigned long)(ticks_of(call) * KNOWN_INSTRUCTIONS / unit));
}

int main(void) {
  report("features", features);
  report("model", model);
#ifdef MODEL_STREAMS
  for (int i = 0; i < STORED_ROWS * MODEL_CHANNELS; ++i) {
    const float value = raw[i % MODEL_CHANNELS * MODEL_ROWS + i / MODEL_CHANNELS % MODEL_ROWS];
    rows[i / MODEL_CHANNELS][i % MODEL_CHANNELS] =
        (int16_t)(fabsf(value) < 8 ? 100 * value : value);
  }
  model_start(&stream);
  next_result();
  report("stream", next_result);
#endif
  return 0;
}
