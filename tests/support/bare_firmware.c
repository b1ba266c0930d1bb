/* The least program that uses an export, with no start-up code but its own. bare_firmware.ld gives
 * it just the memory that the pre-flight named. QEMU ends with 0 if the stack has stayed in what
 * the variables left of that. */
#include "model.h"

extern uint32_t data_source[], data_start[], data_end[], variables_end[], stack_top[];

#define UNTOUCHED 0x5EA1ED00u

static void leave(uint32_t reason) {
  register uint32_t call __asm__("r0") = 0x18;
  register uint32_t argument __asm__("r1") = reason;
  __asm__ volatile("bkpt 0xAB" : : "r"(call), "r"(argument));
}

static void fault(void) {
  leave(0x20023);
}

static void run(void) {
#if defined(MODEL_STREAMS)
  static model_stream stream;
  model_start(&stream);
  for (int32_t pushed = 0, results = 0; results < 2; ++pushed) {
    int16_t row[MODEL_CHANNELS];
    for (int32_t i = 0; i < MODEL_CHANNELS; ++i) row[i] = (int16_t)(pushed * pushed + i) & 127;
    results += model_push_int16(&stream, row);
  }
#else
  static float output[MODEL_OUTPUT_SIZE], answers[MODEL_ANSWERS];
#if defined(MODEL_PIXELS)
  static uint_least8_t pixels[MODEL_RAW_SIZE];
  const float* const input = 0;
  model_run_pixels(pixels, output);
#else
  static float raw[MODEL_RAW_SIZE], input[MODEL_INPUT_SIZE];
  model_features(raw, input);
  model_run(input, output);
#endif
  model_answers(input, output, answers);
#endif
}

void reset(void) {
  void (*volatile call)(void) = run; /* so that none of it comes before the FPU is on */
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20;
#endif
  for (volatile uint32_t *to = data_start, *from = data_source; to < variables_end; ++to)
    *to = to < data_end ? *from++ : 0;
  for (int i = 0; i < 8; ++i) variables_end[i] = UNTOUCHED;
  call();
  for (int i = 0; i < 8; ++i) {
    if (variables_end[i] != UNTOUCHED) fault();
  }
  leave(0x20026);
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
