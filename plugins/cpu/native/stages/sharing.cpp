// Where samples meet: a mean over the batch, and a shared value's way from the first lane of its
// activation into the scalars that weights are read from.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

// Threads share the elements, and each takes its own through every block.
class ElementStage : public Stage {
 public:
  bool crosses_blocks() const override { return true; }

 protected:
  static constexpr Index kTile = 128;

  ElementStage(const Plan& plan, const Wiring& wiring, const Placement& placement)
      : Stage(plan, wiring), variables_(plan.variables), placement_(placement) {
    scratch_.input.fit(kTile * plan.lanes);
  }

  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    const Range mine = pass.share(in_.elements());
    for (Index first = mine.first; first < mine.end; first += kTile)
      body(Span{0, first, std::min(kTile, mine.end - first)}, scratch_.input.data(pass.thread));
  }

  // Calls body(an element of the span, its place among the variables).
  template <class Body>
  void for_scalars(const Span& span, const Body& body) const {
    const Index step = placement_.step();
    placement_.for_runs(span.first, span.count, [&](Index done, Index offset, Index run) {
      for (Index i = 0; i < run; ++i) body(done + i, offset + (i * step));
    });
  }

  const Variables& variables_;
  Placement placement_;
};

class Publication final : public ElementStage {
 public:
  Publication(const Plan& plan, const Wiring& wiring)
      : ElementStage(plan, wiring, wiring.weights.at(0)) {}

  void forward(const Pass& pass) const override {
    float* values = variables_.values();
    for_tiles(pass, [&](const Span& span, float* scratch) {
      in_.read(pass, span, {scratch});
      for_scalars(span, [&](Index i, Index at) { values[at] = scratch[i * pass.lanes]; });
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    for_tiles(pass, [&](const Span& span, float* scratch) {
      std::fill_n(scratch, span.count * pass.lanes, 0.0F);
      for (Index thread = 0; thread < pass.threads; ++thread) {
        const float* part = variables_.gradients(thread);
        for_scalars(span, [&](Index i, Index at) { scratch[i * pass.lanes] += part[at]; });
      }
      in_.write_gradient(pass, span, {scratch});
    });
  }
};

class BatchMean final : public ElementStage {
 public:
  BatchMean(const Plan& plan, const Wiring& wiring)
      : ElementStage(plan, wiring, plan.variables.placement(wiring.node.variables.at(0))),
        momentum_(wiring.node.real("momentum")),
        unbiased_for_(wiring.node.integer("unbiased_for")) {}

  void forward(const Pass& pass) const override {
    const auto count = static_cast<double>(unbiased_for_ * pass.batch->samples);
    const double correction = unbiased_for_ == 0 ? 1 : count / (count - 1);
    for_tiles(pass, [&](Span span, float* scratch) {
      Means means{};
      if (is_of_batch(pass))
        means =
            average(pass, span, [&](const Span& own) { return in_.values(pass, own, scratch); });
      for_scalars(span, [&](Index i, Index at) {
        float& running = variables_.values()[at];
        if (is_of_batch(pass)) {
          running = static_cast<float>(std::lerp(running, means[i] * correction, momentum_));
        } else {
          means[i] = running;
        }
      });
      for (; span.block < pass.blocks(); ++span.block) {
        hand_out(pass, span, means, out_.raw(span).data);
        out_.written(pass, span);
      }
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    for_tiles(pass, [&](Span span, float* scratch) {
      Means means{};
      if (is_of_batch(pass))
        means =
            average(pass, span, [&](const Span& own) { return out_.gradient(pass, own, scratch); });
      for (; span.block < pass.blocks(); ++span.block) {
        hand_out(pass, span, means, scratch);
        in_.write_gradient(pass, span, {scratch});
      }
    });
  }

 private:
  using Means = std::array<double, kTile>;

  bool is_of_batch(const Pass& pass) const {
    return pass.step != nullptr && pass.step->groups[placement_.group].frozen_statistics == 0;
  }

  // `fetch` gives the vectors of one block's span.
  template <class Fetch>
  static Means average(const Pass& pass, Span span, const Fetch& fetch) {
    Means sums{};
    for (; span.block < pass.blocks(); ++span.block) {
      const float* lanes = fetch(span);
      for (Index i = 0; i < span.count; ++i, lanes += pass.lanes)
        sums[i] = std::accumulate(lanes, lanes + pass.samples_in(span.block), sums[i]);
    }
    for (double& sum : sums) sum /= static_cast<double>(pass.batch->samples);
    return sums;
  }

  static void hand_out(const Pass& pass, const Span& span, const Means& means, float* lanes) {
    std::fill_n(lanes, span.count * pass.lanes, 0.0F);
    for (Index i = 0; i < span.count; ++i, lanes += pass.lanes)
      std::fill_n(lanes, pass.samples_in(span.block), static_cast<float>(means[i]));
  }

  double momentum_;
  int64_t unbiased_for_;
};

}  // namespace

std::unique_ptr<Stage> make_publication(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Publication>(plan, wiring);
}

std::unique_ptr<Stage> make_batch_mean(Plan& plan, const Wiring& wiring) {
  return std::make_unique<BatchMean>(plan, wiring);
}

}  // namespace trainhost::cpu
