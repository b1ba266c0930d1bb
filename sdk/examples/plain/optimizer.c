/* Clipping, SGD and Adam, as in torch.optim. */
#include <math.h>

#include "plain.h"

static ThGroup group_at(const ThStep* step, size_t index) {
  ThGroup group;
  TH_READ_AT(group, step->groups, index);
  return group;
}

double gradient_norm(const Model* model, const ThStep* step) {
  double sum = 0;
  for (size_t index = 0; index < model->parameter_count; ++index) {
    const Tensor* parameter = &model->parameters[index];
    if (group_at(step, parameter->group).frozen) continue;
    for (int64_t i = 0; i < parameter->size; ++i)
      sum += (double)parameter->gradient[i] * parameter->gradient[i];
  }
  return sqrt(sum);
}

void update_parameters(const Model* model, const ThStep* step, double norm, int64_t* step_counts) {
  const Optimizer* optimizer = &model->optimizer;
  const double scale = step->clip_norm > 0 ? fmin(1, step->clip_norm / (norm + 1e-6)) : 1;
  const double limit = step->clip_value > 0 ? step->clip_value : INFINITY;
  for (size_t i = 0; i < step->groups.count; ++i) step_counts[i] += !group_at(step, i).frozen;
  for (size_t index = 0; index < model->parameter_count; ++index) {
    const Tensor* parameter = &model->parameters[index];
    const ThGroup group = group_at(step, parameter->group);
    if (group.frozen) continue;
    const double mean_share = 1 - pow(optimizer->beta1, (double)step_counts[parameter->group]);
    const double square_share = 1 - pow(optimizer->beta2, (double)step_counts[parameter->group]);
    for (int64_t i = 0; i < parameter->size; ++i) {
      const double gradient = fmax(-limit, fmin(limit, scale * parameter->gradient[i])) +
                              (group.weight_decay * parameter->data[i]);
      float* mean = &parameter->slots[0][i];
      double change;
      if (optimizer->is_adam) {
        float* square = &parameter->slots[1][i];
        *mean += (float)((1 - optimizer->beta1) * (gradient - *mean));
        *square += (float)((1 - optimizer->beta2) * ((gradient * gradient) - *square));
        change = *mean / mean_share / (sqrt(*square / square_share) + optimizer->eps);
      } else {
        *mean = (float)((optimizer->momentum * *mean) + gradient);
        change = optimizer->nesterov ? gradient + (optimizer->momentum * *mean) : *mean;
      }
      parameter->data[i] -= (float)(group.learning_rate * change);
    }
  }
}
