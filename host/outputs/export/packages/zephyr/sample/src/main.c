/* Written by trainhost @VERSION@. Checks the model on this board, and then prints its answers for
 * the readings of a sensor. */
#include <model.h>
#include <zephyr/kernel.h>

int model_self_test(void);

/* Put your sensor here. The model wants the units of its training data. */
static float read_sensor(int32_t index) {
  ARG_UNUSED(index);
  return 0;
}

static void print_all(const float answers[MODEL_ANSWERS]) {
  printk("answers in thousandths:");
  for (int32_t i = 0; i < MODEL_ANSWERS; ++i) printk(" %ld", (long)(answers[i] * 1000));
  printk("\n");
}

#ifdef MODEL_STREAMS
static void run(void) {
  static model_stream stream;
  model_start(&stream);
  for (;;) {
    float row[MODEL_CHANNELS];
    for (int32_t channel = 0; channel < MODEL_CHANNELS; ++channel)
      row[channel] = read_sensor(channel);
    if (!model_push(&stream, row)) continue;
    print_all(stream.answers);
#ifdef MODEL_NONE
    if (stream.is_new) printk("%s\n", model_labels[stream.label]);
#endif
    k_msleep(100); /* a real sensor sets the pace itself */
  }
}
#else
static void run(void) {
  static float raw[MODEL_RAW_SIZE], input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE],
      answers[MODEL_ANSWERS];
  for (;; k_msleep(1000)) {
    for (int32_t i = 0; i < MODEL_RAW_SIZE; ++i) raw[i] = read_sensor(i);
    model_features(raw, input);
    model_run(input, output);
    model_answers(input, output, answers);
    print_all(answers);
  }
}
#endif

int main(void) {
  printk("the self-test %s\n", model_self_test() == 0 ? "passed" : "FAILED");
  run();
  return 0;
}
