// Updates of flat arrays, whose counts are whole vectors.
#pragma once

#include "native/kernels/layout.hpp"

namespace trainhost::cpu::kernels {

// The optimizer sees clamp(gradient * scale, -limit, limit) + decay * parameter.
struct GradientRule {
  float scale;
  float limit;
  float decay;
};

struct Sgd {
  GradientRule gradient;
  float rate;
  float momentum;
  bool nesterov;
};

struct Adam {
  GradientRule gradient;
  float shrink;     // multiplies the parameter first: AdamW's decay
  float step_size;  // the rate over the first moment's bias correction
  float mean_gain;  // 1 - beta1
  float beta2;
  float square_gain;  // 1 - beta2, rounded after the subtraction
  float root_scale;   // 1 / sqrt(the second moment's bias correction)
  float eps;
};

struct RmsProp {
  GradientRule gradient;
  float rate;
  float alpha;
  float square_gain;  // 1 - alpha, rounded after the subtraction
  float momentum;
  float eps;
};

void sgd_update(const Sgd& rule, Index count, float* parameters, const float* gradients,
                float* velocity);
void adam_update(const Adam& rule, Index count, float* parameters, const float* gradients,
                 float* mean, float* square);
void rmsprop_update(const RmsProp& rule, Index count, float* parameters, const float* gradients,
                    float* square, float* velocity);

// Moves `average` the share `gain` of the way to `values`.
void follow(const float* values, Index count, float gain, float* average);
void add_array(const float* from, Index count, float* to);
double sum_of_squares(const float* values, Index count);

}  // namespace trainhost::cpu::kernels
