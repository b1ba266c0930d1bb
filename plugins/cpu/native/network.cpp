#include "native/network.hpp"

#include <algorithm>

namespace trainhost::cpu {

Network::Network(Plan& plan, const sdk::Program& program)
    : plan_(plan),
      layers_(plan_layers(plan, program)),
      loss_(plan, program, layers_.back().out),
      node_count_(program.nodes.size()) {}

void Network::initialize() const {
  for (const Layer& layer : layers_) layer.stage->initialize();
}

void Network::resolve_forward(const Pass& pass, Index layer) const {
  if (const BatchNorm* norm = layers_[layer].out.norm()) norm->resolve_forward(pass);
}

void Network::publish_gradient_sums(const Pass& pass, Index layer) const {
  const Activation& out = layers_[layer].out;
  if (out.norm() != nullptr && out.needs_gradient(pass)) out.norm()->publish_gradient_sums(pass);
}

void Network::forward(const Pass& pass, Team& team) const {
  for (Index i = 0; i < std::ssize(layers_); ++i) {
    const Layer& layer = layers_[i];
    pass.on(team, [&](const Pass& own) {
      if (i == 0) {
        for (const Layer& each : layers_) each.stage->prepare(own);
      } else {
        resolve_forward(own, i - 1);
      }
      layer.stage->forward(own);
      if (const BatchNorm* norm = layer.out.norm()) norm->publish_moments(own);
    });
    pass.charge(layer.node, &ThLayerTime::forward_seconds);
  }
}

Index Network::first_to_learn(const sdk::Step& step) const {
  const auto learns = [&](int32_t group) { return step.groups[group].frozen == 0; };
  return std::ranges::find_if(
             layers_,
             [&](const Layer& layer) { return std::ranges::any_of(layer.groups, learns); }) -
         layers_.begin();
}

double Network::train(Pass pass, Team& team) const {
  pass.first_to_learn = first_to_learn(*pass.step);
  forward(pass, team);
  const Index last = std::ssize(layers_) - 1;
  pass.on(team, [&](const Pass& own) {
    resolve_forward(own, last);
    plan_.variables.clear_gradients(own);
    loss_.run(own);
    publish_gradient_sums(own, last);
  });
  pass.charge(node_count_, &ThLayerTime::forward_seconds);
  for (Index i = last; i >= 0; --i) {
    const Layer& layer = layers_[i];
    if (!layer.out.needs_gradient(pass) && (i == 0 || !layers_[i - 1].out.needs_gradient(pass)))
      continue;
    pass.on(team, [&](const Pass& own) {
      if (layer.out.needs_gradient(own)) {
        if (const BatchNorm* norm = layer.out.norm()) norm->resolve_backward(own);
        layer.stage->backward(own);
      }
      if (i > 0) publish_gradient_sums(own, i - 1);
    });
    pass.charge(layer.node, &ThLayerTime::backward_seconds);
  }
  for (const Layer& layer : layers_) {
    if (const Quantizer* quantizer = layer.out.quantizer()) quantizer->move_range(pass);
  }
  return loss_.sum();
}

void Network::infer(const Pass& pass, Team& team, float* destination) const {
  forward(pass, team);
  const Activation& out = layers_.back().out;
  pass.on(team, [&](const Pass& own) {
    resolve_forward(own, std::ssize(layers_) - 1);
    own.for_blocks([&](Index block) {
      float* from = plan_.scratch.input.data(own.thread);  // which the loss has made room in
      out.read(own, out.whole(block), out.packed(from));
      for (Index lane = 0; lane < own.samples_in(block); ++lane) {
        float* to = destination + (((block * own.lanes) + lane) * out.elements());
        for (Index i = 0; i < out.elements(); ++i) to[i] = from[(i * own.lanes) + lane];
      }
    });
  });
}

bool Network::is_fused(size_t node) const {
  return std::ranges::count(layers_, node, &Layer::node) == 0;
}

}  // namespace trainhost::cpu
