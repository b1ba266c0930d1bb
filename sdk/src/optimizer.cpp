#include <trainhost/sdk/optimizer.hpp>

#include <algorithm>
#include <cmath>

namespace trainhost::sdk {

Optimizer read_optimizer(const Node& node) {
  Optimizer optimizer;
  if (node.op == "sgd") {
    node.accept_only({"momentum", "nesterov", "ema_decay"});
    optimizer.momentum = node.real("momentum");
    optimizer.nesterov = node.integer("nesterov") != 0;
    optimizer.slots = {"momentum_buffer"};
  } else if (node.op == "adam" || node.op == "adamw") {
    node.accept_only({"beta1", "beta2", "eps", "ema_decay"});
    optimizer.kind = node.op == "adam" ? Optimizer::Kind::adam : Optimizer::Kind::adamw;
    optimizer.beta1 = node.real("beta1");
    optimizer.beta2 = node.real("beta2");
    optimizer.eps = node.real("eps");
    optimizer.slots = {"exp_avg", "exp_avg_sq"};
  } else if (node.op == "rmsprop") {
    node.accept_only({"alpha", "momentum", "eps", "ema_decay"});
    optimizer.kind = Optimizer::Kind::rmsprop;
    optimizer.alpha = node.real("alpha");
    optimizer.momentum = node.real("momentum");
    optimizer.eps = node.real("eps");
    optimizer.slots = {"square_avg", "momentum_buffer"};
  } else {
    node.decline("this op is not supported");
  }
  optimizer.ema_decay = node.real_or("ema_decay", 0);
  if (optimizer.ema_decay > 0) optimizer.slots.emplace_back("ema");
  return optimizer;
}

double clip_factor(const ThStep& step, double gradient_norm) {
  return step.clip_norm > 0 ? std::min(1.0, step.clip_norm / (gradient_norm + 1e-6)) : 1.0;
}

int32_t update_outcome(bool losses_finite, double gradient_norm) {
  if (!losses_finite) return TH_OUTCOME_NONFINITE_LOSS;
  return std::isfinite(gradient_norm) ? TH_OUTCOME_DONE : TH_OUTCOME_NONFINITE_GRADIENT;
}

}  // namespace trainhost::sdk
