#include "native/network.hpp"

#include <trainhost/sdk/error.hpp>

#include "native/kernels/loss.hpp"

namespace trainhost::cpu {

Network::Network(Plan& plan, const sdk::Program& program)
    : stage_nodes_{0},
      node_count_(program.nodes.size()),
      smoothing_(static_cast<float>(program.loss.real_or("label_smoothing", 0))),
      threads_(plan.threads),
      output_(plan.scratch.input),
      losses_(plan.arena.reserve<double>(Use::workspace, 1, plan.threads)) {
  if (program.inputs.size() != 1 || program.outputs.size() != 1 || program.targets.size() != 1) {
    throw sdk::Error(TH_UNSUPPORTED, "a model with several inputs or outputs is not supported");
  }
  int32_t latest = program.inputs[0];
  stages_.push_back(make_input(plan, add_activation(plan, program.values[latest].shape, false)));
  for (uint32_t index = 0; index < program.nodes.size(); ++index) {
    const sdk::Node& node = program.nodes[index];
    if (node.inputs != std::vector{latest} || node.outputs.size() != 1) {
      node.decline("branches are not supported");
    }
    add_node(plan, program, index);
    stage_nodes_.resize(stages_.size(), index);
    for (const int32_t variable : node.variables) {
      stage_groups_.emplace_back(std::ssize(stages_) - 1, program.variables[variable].group);
    }
    latest = node.outputs[0];
  }
  const sdk::Node& loss = program.loss;
  if (loss.op != "cross_entropy") loss.decline("this op is not supported");
  loss.accept_only({"label_smoothing"});
  if (program.outputs[0] != latest || loss.inputs != std::vector{latest, program.targets[0]} ||
      program.values[latest].shape.size() != 1) {
    loss.decline("only a loss on the last layer's flat output is supported");
  }
  output_.fit(classes() * plan.lanes);
}

Activation& Network::add_activation(Plan& plan, const sdk::Shape& shape, bool has_parameters) {
  const bool learns =
      has_parameters || (!activations_.empty() && activations_.back().needs_gradient());
  return activations_.emplace_back(plan, shape, activations_.size(), learns);
}

void Network::add_node(Plan& plan, const sdk::Program& program, uint32_t index) {
  const sdk::Node& node = program.nodes[index];
  const sdk::Shape& shape = program.output_of(node).shape;
  Activation& in = activations_.back();
  if (node.op == "flatten") {
    node.accept_only({});  // the layout is flat already
  } else if (node.op == "batch_norm" || node.op == "relu" || node.op == "fake_quantize" ||
             node.op == "dropout") {
    if (in.absorb(plan, program, index)) return;
    Activation& out = add_activation(plan, shape, false);
    stages_.push_back(make_copy(plan, in, out));
    out.absorb(plan, program, index);
  } else if (node.op == "conv1d") {
    stages_.push_back(make_convolution(plan, node, in, add_activation(plan, shape, true)));
  } else if (node.op == "linear") {
    if (shape.size() != 1) node.decline("an input that is not flat is not supported");
    stages_.push_back(make_linear(plan, node, in, add_activation(plan, shape, true)));
  } else if (node.op == "max_pool1d" || node.op == "avg_pool1d" || node.op == "global_avg_pool") {
    stages_.push_back(make_pooling(plan, node, in, add_activation(plan, shape, false)));
  } else {
    node.decline("this op is not supported");
  }
}

void Network::forward(const Pass& pass, Team& team) const {
  // The input stage has no weights, and its barrier comes before any that has.
  for (const std::unique_ptr<Stage>& stage : stages_) stage->prepare(pass);
  for (size_t i = 0; i < stages_.size(); ++i) {
    const BatchNorm* norm = activations_[i].norm();
    stages_[i]->forward(pass);
    if (norm != nullptr) norm->publish_moments(pass);
    team.barrier();
    if (norm != nullptr) norm->resolve_forward(pass);
    pass.charge(stage_nodes_[i], &ThLayerTime::forward_seconds);
  }
}

Index Network::first_to_learn(const sdk::Step& step) const {
  const auto found = std::ranges::find_if(
      stage_groups_, [&](const auto& entry) { return step.groups[entry.second].frozen == 0; });
  return found == stage_groups_.end() ? std::ssize(stages_) : found->first;
}

void Network::backward(const Pass& pass, Team& team) const {
  run_loss(pass);
  pass.charge(node_count_, &ThLayerTime::forward_seconds);
  size_t running = node_count_;
  const Index first = first_to_learn(*pass.step);
  for (Index i = std::ssize(stages_) - 1; i >= first && activations_[i].needs_gradient(); --i) {
    const BatchNorm* norm = activations_[i].norm();
    if (norm != nullptr) norm->publish_gradient_sums(pass);
    team.barrier();
    pass.charge(std::exchange(running, stage_nodes_[i]), &ThLayerTime::backward_seconds);
    if (norm != nullptr) norm->resolve_backward(pass);
    stages_[i]->backward(pass);
  }
  team.barrier();
  for (const Activation& activation : activations_) {
    if (pass.thread == 0 && activation.quantizer() != nullptr)
      activation.quantizer()->move_range(pass);
  }
  pass.charge(running, &ThLayerTime::backward_seconds);
}

bool Network::is_fused(size_t node) const {
  return std::ranges::count(stage_nodes_, node) == 0;
}

kernels::Rows Network::read_output(const Pass& pass, Index block) const {
  const Activation& last = activations_.back();
  const kernels::Rows rows{output_.data(pass.thread), last.length() * pass.lanes};
  last.read(pass, last.whole(block), rows);
  return rows;
}

void Network::run_loss(const Pass& pass) const {
  const Activation& last = activations_.back();
  const auto* labels = static_cast<const int64_t*>(pass.batch->targets[0]);
  const auto factor = static_cast<float>(pass.step->settings.loss_factor);
  const Range blocks = pass.share(pass.blocks());
  double sum = 0;
  for (Index block = blocks.first; block < blocks.end; ++block) {
    const kernels::Rows logits = read_output(pass, block);
    sum += kernels::cross_entropy(logits.data, classes(), labels + (block * pass.lanes),
                                  pass.samples_in(block), factor, smoothing_);
    if (last.needs_gradient()) last.write_gradient(pass, last.whole(block), logits);
  }
  *losses_.data(pass.thread) = sum;
}

double Network::loss_sum() const {
  double sum = 0;
  for (Index thread = 0; thread < threads_; ++thread) sum += *losses_.data(thread);
  return sum;
}

void Network::copy_output(const Pass& pass, float* destination) const {
  const Index elements = activations_.back().elements();
  const Range blocks = pass.share(pass.blocks());
  for (Index block = blocks.first; block < blocks.end; ++block) {
    const float* from = read_output(pass, block).data;
    for (Index lane = 0; lane < pass.samples_in(block); ++lane) {
      float* to = destination + (((block * pass.lanes) + lane) * elements);
      for (Index i = 0; i < elements; ++i) to[i] = from[(i * pass.lanes) + lane];
    }
  }
}

}  // namespace trainhost::cpu
