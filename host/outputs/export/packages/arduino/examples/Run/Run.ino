// Written by trainhost @VERSION@. Prints the model's answers for the readings of a sensor.
#include <model.h>

// Put your sensor here. The model wants the units of its training data.
float readSensor(long index) {
  (void)index;
#ifdef MODEL_SOUND
  return (analogRead(A0) - 512) / 512.0f;
#else
  return analogRead(A0);
#endif
}

void printAnswers(const float* answers) {
  for (long i = 0; i < MODEL_ANSWERS; ++i) {
    Serial.print(answers[i], 4);
    Serial.print(i + 1 < MODEL_ANSWERS ? ' ' : '\n');
  }
}

#ifdef MODEL_STREAMS
#ifdef MODEL_RATE
const unsigned long kMicrosBetweenRows = 1e6 / MODEL_RATE + 0.5;
#else
const unsigned long kMicrosBetweenRows = 10000;  // put the rate of your training data here
#endif

model_stream stream;
unsigned long lastRow;

void setup() {
  Serial.begin(115200);
  model_start(&stream);
  lastRow = micros();
}

// Rows that fall due while a result is computed are read late. Where that matters, as for sound,
// collect them by interrupt or DMA, and push them from here.
void loop() {
  if (micros() - lastRow < kMicrosBetweenRows) return;
  lastRow += kMicrosBetweenRows;
  float row[MODEL_CHANNELS];
  for (long channel = 0; channel < MODEL_CHANNELS; ++channel) row[channel] = readSensor(channel);
  if (!model_push(&stream, row)) return;
  printAnswers(stream.answers);
#ifdef MODEL_NONE
  if (stream.is_new) Serial.println(model_labels[stream.label]);
#endif
}
#else
float raw[MODEL_RAW_SIZE], input[MODEL_INPUT_SIZE], output[MODEL_OUTPUT_SIZE];
float answers[MODEL_ANSWERS];

void setup() {
  Serial.begin(115200);
}

void loop() {
  for (long i = 0; i < MODEL_RAW_SIZE; ++i) raw[i] = readSensor(i);
  model_features(raw, input);
  model_run(input, output);
  model_answers(input, output, answers);
  printAnswers(answers);
  delay(1000);
}
#endif
