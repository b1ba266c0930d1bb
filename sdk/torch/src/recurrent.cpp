#include "recurrent.hpp"

#include <ATen/autocast_mode.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/stack.h>

#include <string>
#include <vector>

namespace trainhost::kit {
namespace {

// The hidden state at each step. x is [length, batch, features].
std::vector<at::Tensor> run_direction(bool is_lstm, std::span<const at::Tensor> weights,
                                      const at::Tensor& x, bool reversed) {
  const std::vector<at::Tensor> driven = at::linear(x, weights[0], weights[2]).unbind();
  std::vector<at::Tensor> states(driven.size());
  at::Tensor hidden = driven[0].new_zeros({x.size(1), weights[1].size(1)});
  at::Tensor cell = hidden;
  for (size_t count = 0; count < driven.size(); ++count) {
    const size_t step = reversed ? driven.size() - 1 - count : count;
    const at::Tensor recurrent = at::linear(hidden, weights[1], weights[3]);
    if (is_lstm) {
      // Input, forget, cell and output.
      const std::vector<at::Tensor> gates = driven[step].add(recurrent).chunk(4, 1);
      cell = gates[1].sigmoid().mul(cell).add(gates[0].sigmoid().mul(gates[2].tanh()));
      hidden = gates[3].sigmoid().mul(cell.tanh());
    } else {
      // Reset, update and new.
      const std::vector<at::Tensor> outer = driven[step].chunk(3, 1);
      const std::vector<at::Tensor> inner = recurrent.chunk(3, 1);
      const at::Tensor fresh = outer[2].add(outer[0].add(inner[0]).sigmoid().mul(inner[2])).tanh();
      hidden = fresh.add(outer[1].add(inner[1]).sigmoid().mul(hidden.sub(fresh)));
    }
    states[step] = hidden;
  }
  return states;
}

// Under autocast, cuDNN's kernels would compute in fp16 whichever type was asked for.
bool has_fused_kernel(const sdk::Node& node, const at::Tensor& x) {
  return (x.is_cuda() || (x.is_cpu() && node.op == "lstm")) && x.scalar_type() == at::kFloat &&
         !at::autocast::is_autocast_enabled(x.device().type());
}

// cuDNN copies the weights into its own order at each call, and LibTorch then advises a Python
// method that would avoid the copy.
class WithoutFlatteningAdvice final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& warning) override {
    if (warning.msg().find("flatten_parameters") == std::string::npos) outer_->process(warning);
  }

 private:
  c10::WarningHandler* outer_ = c10::WarningUtils::get_warning_handler();
};

// The last layer's states at every step, and each layer's and direction's last state.
std::pair<at::Tensor, at::Tensor> run_fused(const sdk::Node& node,
                                            std::span<const at::Tensor> weights,
                                            const at::Tensor& x) {
  const int64_t layers = node.integer("num_layers");
  const bool both_ways = node.integer("bidirectional") != 0;
  const at::Tensor zeros =
      x.new_zeros({both_ways ? 2 * layers : layers, x.size(1), node.integer("hidden_size")});
  const at::TensorList list(weights.data(), weights.size());
  const bool trains = at::GradMode::is_enabled();
  WithoutFlatteningAdvice handler;
  const c10::WarningUtils::WarningHandlerGuard guard(&handler);
  if (node.op == "gru") {
    const auto [states, last] = at::gru(x, zeros, list, /*has_biases=*/true, layers,
                                        /*dropout=*/0, trains, both_ways, /*batch_first=*/false);
    return {states, last};
  }
  const auto [states, last, cells] =
      at::lstm(x, {zeros, zeros}, list, /*has_biases=*/true, layers,
               /*dropout=*/0, trains, both_ways, /*batch_first=*/false);
  return {states, last};
}

}  // namespace

at::Tensor run_recurrent(const sdk::Node& node, std::span<const at::Tensor> weights,
                         const at::Tensor& x, bool may_be_opaque) {
  const int64_t directions = 1 + node.integer("bidirectional");
  const bool gives_sequence = node.integer("return_sequences") != 0;
  at::Tensor flow = x.permute({2, 0, 1}).contiguous();
  if (may_be_opaque && has_fused_kernel(node, x)) {
    const auto [states, last] = run_fused(node, weights, flow);
    return gives_sequence ? states.permute({1, 2, 0}).contiguous()
                          : last.narrow(0, -directions, directions).transpose(0, 1).flatten(1);
  }
  for (int64_t layers = node.integer("num_layers"); layers > 0; --layers) {
    const bool only_ends = layers == 1 && !gives_sequence;
    std::vector<at::Tensor> parts;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const std::vector<at::Tensor> states =
          run_direction(node.op == "lstm", weights.first(4), flow, direction == 1);
      const at::Tensor& end = direction == 1 ? states.front() : states.back();
      parts.push_back(only_ends ? end : at::stack(states));
      weights = weights.subspan(4);
    }
    flow = directions == 1 ? parts[0] : at::cat(parts, -1);
  }
  return gives_sequence ? flow.permute({1, 2, 0}).contiguous() : flow;
}

}  // namespace trainhost::kit
