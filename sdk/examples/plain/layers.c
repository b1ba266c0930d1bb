/* The layers and the losses, forward and backward. No op here has two inputs, so a model is a
 * chain, and each value's gradient comes from one layer. */
#include <math.h>

#include "plain.h"

static float same(float input) {
  return input;
}
static float same_slope(float output) {
  (void)output;
  return 1;
}
static float relu(float input) {
  return input < 0 ? 0 : input;
}
static float relu_slope(float output) {
  return output > 0 ? 1 : 0;
}
static float tanh_slope(float output) {
  return 1 - (output * output);
}

static const Activation kActivations[] = {
    {"flatten", same, same_slope},
    {"relu", relu, relu_slope},
    {"tanh", tanhf, tanh_slope},
};

const Activation* find_activation(const char* op) {
  for (size_t i = 0; i < sizeof kActivations / sizeof *kActivations; ++i) {
    if (strcmp(kActivations[i].op, op) == 0) return &kActivations[i];
  }
  return NULL;
}

/* A linear layer works along the last dimension: x is [rows, in], and its weight [out, in]. */
static void linear_forward(const Layer* layer, int64_t samples) {
  const int64_t in = layer->input->width;
  const int64_t out = layer->output->width;
  for (int64_t row = 0; row < samples * layer->input->size / in; ++row) {
    const float* x = layer->input->data + (row * in);
    for (int64_t o = 0; o < out; ++o) {
      const float* weight = layer->weight->data + (o * in);
      float sum = layer->bias == NULL ? 0 : layer->bias->data[o];
      for (int64_t i = 0; i < in; ++i) sum += weight[i] * x[i];
      layer->output->data[(row * out) + o] = sum;
    }
  }
}

static void linear_backward(const Layer* layer, int64_t samples) {
  const int64_t in = layer->input->width;
  const int64_t out = layer->output->width;
  memset(layer->input->gradient, 0, samples * layer->input->size * sizeof(float));
  for (int64_t row = 0; row < samples * layer->input->size / in; ++row) {
    const float* x = layer->input->data + (row * in);
    float* dx = layer->input->gradient + (row * in);
    for (int64_t o = 0; o < out; ++o) {
      const float dy = layer->output->gradient[(row * out) + o];
      if (layer->bias != NULL) layer->bias->gradient[o] += dy;
      for (int64_t i = 0; i < in; ++i) {
        layer->weight->gradient[(o * in) + i] += dy * x[i];
        dx[i] += dy * layer->weight->data[(o * in) + i];
      }
    }
  }
}

/* Each loss is of one sample, and writes `factor` times its gradient to dy. */
static double cross_entropy(const float* y, int64_t size, int64_t label, double factor, float* dy) {
  double highest = y[0];
  double sum = 0;
  for (int64_t i = 1; i < size; ++i) highest = fmax(highest, y[i]);
  for (int64_t i = 0; i < size; ++i) sum += exp(y[i] - highest);
  for (int64_t i = 0; i < size; ++i)
    dy[i] = (float)(factor * ((exp(y[i] - highest) / sum) - (i == label)));
  return log(sum) + highest - y[label];
}

static double mse(const float* y, int64_t size, const float* target, double factor, float* dy) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double difference = (double)y[i] - target[i];
    sum += difference * difference;
    dy[i] = (float)(factor * 2 * difference / (double)size);
  }
  return sum / (double)size;
}

void forward(const Model* model, const float* inputs, int64_t samples) {
  memcpy(model->input->data, inputs, samples * model->input->size * sizeof(float));
  for (size_t index = 0; index < model->layer_count; ++index) {
    const Layer* layer = &model->layers[index];
    if (layer->activation == NULL) {
      linear_forward(layer, samples);
      continue;
    }
    for (int64_t i = 0; i < samples * layer->input->size; ++i)
      layer->output->data[i] = layer->activation->apply(layer->input->data[i]);
  }
}

double backward(const Model* model, const void* targets, int64_t samples, double factor) {
  const int64_t size = model->output->size;
  double loss = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const float* y = model->output->data + (sample * size);
    float* dy = model->output->gradient + (sample * size);
    loss += model->classifies
                ? cross_entropy(y, size, ((const int64_t*)targets)[sample], factor, dy)
                : mse(y, size, (const float*)targets + (sample * size), factor, dy);
  }
  for (size_t index = model->layer_count; index-- > 0;) {
    const Layer* layer = &model->layers[index];
    if (layer->activation == NULL) {
      linear_backward(layer, samples);
      continue;
    }
    for (int64_t i = 0; i < samples * layer->input->size; ++i) {
      layer->input->gradient[i] =
          layer->output->gradient[i] * layer->activation->slope(layer->output->data[i]);
    }
  }
  return loss;
}
