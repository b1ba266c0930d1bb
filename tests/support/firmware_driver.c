/* Calls an export on the floats of the file `in`, and writes its results to `out`. The first float
 * picks the call, in the order of Firmware.CALLS in tests/end_to_end/firmware.py. */
#include <stdio.h>

#include "model.h"

static float raw[MODEL_RAW_SIZE], input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE],
    answers[MODEL_ANSWERS];
static FILE *in, *out;

#define READ(array) (fread(array, sizeof(array), 1, in) == 1)
#define WRITE(array) fwrite(array, sizeof(array), 1, out)

#ifdef MODEL_STREAMS
/* Two streams take turns, and the second hears other rows, so that neither may lean on a static. */
static void push_rows(int is_whole) {
  static model_stream stream, other;
  float row[MODEL_CHANNELS], rows = 0;
  for (size_t i = 0; i < sizeof stream; ++i) ((unsigned char*)&stream)[i] = 0xA5;
  model_start(&stream);
  model_start(&other);
  while (READ(row)) {
    int16_t wholes[MODEL_CHANNELS];
    float facts[3] = {++rows, 0, 0};
    for (int i = 0; i < MODEL_CHANNELS; ++i) wholes[i] = is_whole ? (int16_t)row[i] : (int16_t)i;
    const int has_result = is_whole ? model_push_int16(&stream, wholes) : model_push(&stream, row);
    for (int i = 0; i < MODEL_CHANNELS; ++i) row[i] = 1 - row[i];
    model_push(&other, row);
    if (!has_result) continue;
#ifdef MODEL_NONE
    facts[1] = (float)stream.label, facts[2] = (float)stream.is_new;
#endif
    WRITE(facts), WRITE(stream.input), WRITE(stream.answers);
  }
}
#endif

int main(void) {
  float call[1];
  in = fopen("in", "rb");
  out = fopen("out", "wb");
  if (!in || !out || !READ(call)) return 1;
  while (call[0] == 0 && READ(input)) model_run(input, output), WRITE(output);
  while (call[0] == 1 && READ(raw)) model_features(raw, input), WRITE(input);
  while (call[0] == 2 && READ(input)) {
    model_run(input, output);
    model_answers(input, output, answers);
    WRITE(answers);
  }
#ifdef MODEL_PIXELS
  while (call[0] == 3 && READ(raw)) {
    static uint_least8_t pixels[MODEL_RAW_SIZE];
    for (int i = 0; i < MODEL_RAW_SIZE; ++i) pixels[i] = (uint_least8_t)raw[i];
    model_run_pixels(pixels, output);
    model_answers(0, output, answers);
    WRITE(answers);
  }
#endif
#ifdef MODEL_STREAMS
  if (call[0] >= 4) push_rows(call[0] == 5);
#endif
  return fclose(out) != 0;
}
