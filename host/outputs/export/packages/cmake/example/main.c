/* Written by trainhost @VERSION@. Runs the model on a file, or else on the standard input. Sound is
 * 16-bit values with no header, in this machine's byte order. All else is numbers as text, with no
 * names: for a stream, one row after another, and for other models, the values of `raw`. */
#include <stdio.h>
#include <string.h>

#include "model.h"

#ifndef MODEL_SOUND
static int read_numbers(FILE* file, float* numbers, int32_t count) {
  for (int32_t i = 0; i < count; ++i) {
    if (fscanf(file, "%f%*[,;]", &numbers[i]) != 1) return 0;
  }
  return 1;
}
#endif

#ifndef MODEL_NONE
static void print_all(const float answers[MODEL_ANSWERS]) {
  for (int32_t i = 0; i < MODEL_ANSWERS; ++i)
    printf("%g%c", (double)answers[i], i + 1 < MODEL_ANSWERS ? ' ' : '\n');
}
#endif

#ifdef MODEL_STREAMS
static void report(const model_stream* stream, long rows) {
#ifdef MODEL_NONE
  if (!stream->is_new) return;
#endif
#ifdef MODEL_RATE
  printf("%.2f s: ", (double)rows / MODEL_RATE);
#else
  printf("%ld rows: ", rows);
#endif
#ifdef MODEL_NONE
  printf("%s (%.0f%%)\n", model_labels[stream->label],
         (double)(100 * stream->means[stream->label]));
#else
  print_all(stream->answers);
#endif
}

static void run(FILE* file) {
  static model_stream stream;
  model_start(&stream);
  for (long rows = 1;; ++rows) {
#ifdef MODEL_SOUND
    int16_t row[MODEL_CHANNELS];
    if (fread(row, sizeof row, 1, file) != 1) return;
    if (model_push_int16(&stream, row)) report(&stream, rows);
#else
    float row[MODEL_CHANNELS];
    if (!read_numbers(file, row, MODEL_CHANNELS)) return;
    if (model_push(&stream, row)) report(&stream, rows);
#endif
  }
}
#else
static void run(FILE* file) {
  static float raw[MODEL_RAW_SIZE], input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE],
      answers[MODEL_ANSWERS];
  while (read_numbers(file, raw, MODEL_RAW_SIZE)) {
    model_features(raw, input);
    model_run(input, output);
    model_answers(input, output, answers);
    print_all(answers);
  }
}
#endif

int main(int count, char** arguments) {
  FILE* const file = count > 1 ? fopen(arguments[1], "rb") : stdin;
  if (!file) {
    perror(arguments[1]);
    return 1;
  }
#ifdef MODEL_SOUND
  char start[4];
  if (file != stdin && fread(start, 4, 1, file) == 1 && memcmp(start, "RIFF", 4) == 0) {
    fprintf(stderr, "%s is a WAV file; give its 16-bit values alone, at %ld Hz\n", arguments[1],
            (long)MODEL_RATE);
    return 1;
  }
  if (file != stdin) rewind(file);
#endif
  run(file);
  if (feof(file)) return 0;
  fputs("the input has something that is no number; leave out any header and text\n", stderr);
  return 1;
}
