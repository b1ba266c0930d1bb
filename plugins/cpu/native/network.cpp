#include "native/network.hpp"

#include <algorithm>

namespace trainhost::cpu {
namespace {

constexpr sdk::Batch kOneSample{1, 0, {}, {}};
// Up to this many sums of all the threads, one thread merges them sooner than a phase would.
constexpr Index kSumsForOneThread = 1024;

void resolve(const Pass& pass, Team& team, const BatchNorm& norm, bool is_backward) {
  const auto resolve_part = [&norm, is_backward](const Pass& own, Range channels) {
    is_backward ? norm.resolve_backward(own, channels) : norm.resolve_forward(own, channels);
  };
  if (norm.channels() * pass.threads <= kSumsForOneThread)
    return resolve_part(pass, {0, norm.channels()});
  pass.on(team, [resolve_part, &norm](const Pass& own) {
    resolve_part(own, own.share(norm.channels()));
  });
}

}  // namespace

Network::Network(Plan& plan, const sdk::Program& program)
    : plan_(plan),
      layers_(plan_layers(plan, program)),
      loss_(plan, program, layers_.back().out),
      is_fused_(program.nodes.size() + 1, true) {
  for (Index i = 0; i < std::ssize(layers_); ++i) {
    is_fused_[layers_[i].node] = false;
    add_tasks(Task::Kind::forward, i);
  }
  tasks_.push_back({Task::Kind::loss, std::ssize(layers_)});
  inference_tasks_ = tasks_.size();
  if (std::ranges::any_of(layers_, [](const Layer& layer) { return layer.stage->prepares(); }))
    tasks_[1].waits = true;
  for (Index i = std::ssize(layers_) - 1; i > 0; --i) add_tasks(Task::Kind::backward, i);
  const auto crosses_blocks = [&](const Task& task) {
    return task.kind != Task::Kind::loss &&
           (layers_[task.layer].is_shared || layers_[task.layer].stage->crosses_blocks());
  };
  for (size_t i = 1; i < tasks_.size(); ++i)
    tasks_[i].waits = tasks_[i].waits || crosses_blocks(tasks_[i - 1]) || crosses_blocks(tasks_[i]);
}

void Network::add_tasks(Task::Kind kind, Index layer) {
  const bool is_backward = kind == Task::Kind::backward;
  const Index rounds = layers_[layer].stage->rounds(is_backward);
  for (Index round = 0; round < rounds; ++round)
    tasks_.push_back({kind, layer, round, round + 1 == rounds,
                      is_backward && layers_[layer].overwrites_other_blocks});
}

void Network::initialize() const {
  plan_.variables.initialize();
  for (const Layer& layer : layers_) layer.stage->initialize();
}

const BatchNorm* Network::summed_by(const Pass& pass, const Task& task) const {
  if (!task.ends_layer) return nullptr;
  if (task.kind == Task::Kind::forward) {
    const BatchNorm* norm = layers_[task.layer].out.norm();
    return norm != nullptr && norm->uses_batch_statistics(pass) ? norm : nullptr;
  }
  const Activation& earlier = layers_[task.layer - 1].out;
  return pass.step != nullptr && earlier.needs_gradient(pass) ? earlier.norm() : nullptr;
}

void Network::run_task(Pass pass, const Task& task, float* output) const {
  if (task.kind == Task::Kind::loss) {
    if (pass.step == nullptr) return copy_output(pass, output);
    plan_.variables.clear_gradients(pass);
    loss_.run(pass);
  } else {
    const Layer& layer = layers_[task.layer];
    if (task.layer == 0) {
      const Index weights = plan_.variables.parameter_size();
      if (pass.step != nullptr && pass.threads > 1 && weights <= kWeightsInCache)
        prefetch(plan_.variables.values(), weights);
      for (const Layer& each : layers_) each.stage->prepare(pass);
    }
    if (layer.is_shared) pass.batch = &kOneSample;
    pass.round = task.round;
    if (task.kind == Task::Kind::forward) {
      layer.stage->forward(pass);
    } else if (layer.out.needs_gradient(pass)) {
      layer.stage->backward(pass);
    }
  }
  if (const BatchNorm* norm = summed_by(pass, task))
    task.kind == Task::Kind::forward ? norm->publish_moments(pass)
                                     : norm->publish_gradient_sums(pass);
}

void Network::run(const Pass& pass, Team& team, std::span<const Task> tasks, float* output) const {
  for (const Layer& layer : layers_) {
    const BatchNorm* norm = layer.out.norm();
    if (norm != nullptr && !norm->uses_batch_statistics(pass))
      norm->resolve_forward(pass, {0, norm->channels()});
  }
  const bool keeps_to_blocks =
      pass.clock == nullptr && (plan_.is_blockwise || pass.blocks() % pass.threads == 0);
  for (const Task *first = tasks.data(), *end = first + tasks.size(); first < end;) {
    const Task* last = first;
    while (keeps_to_blocks && last + 1 < end && !last[1].waits && summed_by(pass, *last) == nullptr)
      ++last;
    pass.on(team, [this, first, last, output](const Pass& own) {
      if (const BatchNorm* norm = first->layer > 0 ? summed_by(own, first[-1]) : nullptr)
        norm->fetch_coefficients();
      for (const Task* task = first; task <= last; ++task) run_task(own, *task, output);
      if (plan_.is_blockwise && own.threads > 1 && own.step != nullptr)
        plan_.variables.bound_gradients(own);
    });
    if (const BatchNorm* norm = summed_by(pass, *last))
      resolve(pass, team, *norm, last->kind != Task::Kind::forward);
    pass.charge(last->kind == Task::Kind::loss ? is_fused_.size() - 1 : layers_[last->layer].node,
                last->kind == Task::Kind::backward ? &ThLayerTime::backward_seconds
                                                   : &ThLayerTime::forward_seconds);
    first = last + 1;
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
  const auto frozen = std::ranges::find_if(tasks_, [&](const Task& task) {
    return task.kind == Task::Kind::backward && task.layer < pass.first_to_learn;
  });
  run(pass, team, {tasks_.begin(), frozen}, nullptr);
  for (const Layer& layer : layers_) {
    if (const Quantizer* quantizer = layer.out.quantizer()) quantizer->move_range(pass);
  }
  return loss_.sum();
}

void Network::infer(const Pass& pass, Team& team, float* destination) const {
  run(pass, team, std::span(tasks_).first(inference_tasks_), destination);
}

void Network::copy_output(const Pass& pass, float* destination) const {
  const Activation& out = layers_.back().out;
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
