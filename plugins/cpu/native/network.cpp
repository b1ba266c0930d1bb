#include "native/network.hpp"

#include <algorithm>

namespace trainhost::cpu {
namespace {

Pass pass_of(const Layer& layer, Pass pass) {
  static constexpr sdk::Batch kOneSample{1, 0, {}, {}};
  if (layer.is_shared) pass.batch = &kOneSample;
  return pass;
}

}  // namespace

Network::Network(Plan& plan, const sdk::Program& program)
    : plan_(plan),
      layers_(plan_layers(plan, program)),
      loss_(plan, program, layers_.back().out),
      is_fused_(program.nodes.size() + 1, true) {
  for (const Layer& layer : layers_) is_fused_[layer.node] = false;
}

void Network::initialize() const {
  plan_.variables.initialize();
  for (const Layer& layer : layers_) layer.stage->initialize();
}

void Network::resolve_forward(const Pass& pass, Index layer) const {
  if (const BatchNorm* norm = layers_[layer].out.norm()) norm->resolve_forward(pass);
}

void Network::publish_gradient_sums(const Pass& pass, Index layer) const {
  const Activation& out = layers_[layer].out;
  if (out.norm() != nullptr && out.needs_gradient(pass)) out.norm()->publish_gradient_sums(pass);
}

template <class Body>
void Network::in_phases(const Pass& pass, Team& team, const Body& body) const {
  if (!plan_.is_blockwise) return body(pass, [&](const auto& work) { pass.on(team, work); });
  pass.on(team, [body](const Pass& own) { body(own, [&](const auto& work) { work(own); }); });
}

template <class Phase>
void Network::forward(const Pass& pass, const Phase& phase) const {
  for (Index i = 0; i < std::ssize(layers_); ++i) {
    phase([this, i](const Pass& own) {
      if (i == 0) {
        if (own.step != nullptr)
          fetch_weights(own, plan_.variables.values(), plan_.variables.parameter_size());
        for (const Layer& each : layers_) each.stage->prepare(own);
      } else {
        resolve_forward(own, i - 1);
      }
      layers_[i].stage->forward(pass_of(layers_[i], own));
      if (const BatchNorm* norm = layers_[i].out.norm()) norm->publish_moments(own);
    });
    pass.charge(layers_[i].node, &ThLayerTime::forward_seconds);
  }
}

template <class Phase>
void Network::backward(const Pass& pass, const Phase& phase) const {
  const Index last = std::ssize(layers_) - 1;
  phase([this, last](const Pass& own) {
    resolve_forward(own, last);
    plan_.variables.clear_gradients(own);
    loss_.run(own);
    publish_gradient_sums(own, last);
  });
  pass.charge(is_fused_.size() - 1, &ThLayerTime::forward_seconds);
  for (Index i = last; i >= 0; --i) {
    if (!layers_[i].out.needs_gradient(pass) &&
        (i == 0 || !layers_[i - 1].out.needs_gradient(pass)))
      continue;
    phase([this, i](const Pass& own) {
      if (const Layer& layer = layers_[i]; layer.out.needs_gradient(own)) {
        if (const BatchNorm* norm = layer.out.norm()) norm->resolve_backward(own);
        layer.stage->backward(pass_of(layer, own));
      }
      if (i > 0) publish_gradient_sums(own, i - 1);
    });
    pass.charge(layers_[i].node, &ThLayerTime::backward_seconds);
  }
}

Index Network::first_to_learn(const sdk::Step& step) const {
  const auto learns = [&](int32_t group) { return step.groups[group].frozen == 0; };
  const auto first = std::ranges::find_if(
      layers_, [&](const Layer& layer) { return std::ranges::any_of(layer.groups, learns); });
  return first - layers_.begin();
}

double Network::train(Pass pass, Team& team) const {
  pass.first_to_learn = first_to_learn(*pass.step);
  in_phases(pass, team, [this](const Pass& own, const auto& phase) {
    forward(own, phase);
    backward(own, phase);
  });
  for (const Layer& layer : layers_) {
    if (const Quantizer* quantizer = layer.out.quantizer()) quantizer->move_range(pass);
  }
  return loss_.sum();
}

void Network::infer(const Pass& pass, Team& team, float* destination) const {
  in_phases(pass, team, [this, destination](const Pass& outer, const auto& phase) {
    forward(outer, phase);
    phase([this, destination](const Pass& own) { copy_output(own, destination); });
  });
}

void Network::copy_output(const Pass& pass, float* destination) const {
  const Activation& out = layers_.back().out;
  resolve_forward(pass, std::ssize(layers_) - 1);
  float* from = plan_.scratch.input.data(pass.thread);  // which the loss has made room in
  pass.for_blocks([&](Index block) {
    out.read(pass, out.whole(block), out.packed(from));
    for (Index lane = 0; lane < pass.samples_in(block); ++lane) {
      float* to = destination + (((block * pass.lanes) + lane) * out.elements());
      for (Index i = 0; i < out.elements(); ++i) to[i] = from[(i * pass.lanes) + lane];
    }
  });
}

bool Network::is_fused(size_t node) const {
  return is_fused_.at(node);
}

}  // namespace trainhost::cpu
