// A max pool or a mean of whole channels that is a convolution's only reader.
//
// The max pool keeps its winners' raw values, and so has the convolution's tail as its own. Its
// readers then take the gradient back through that, for fewer values, and it has no backward pass.
#include "native/kernels/pooled.hpp"

#include <algorithm>

#include "native/stages/window.hpp"

namespace trainhost::cpu {
namespace {

using kernels::Contest;

class PooledStage : public Stage {
 protected:
  PooledStage(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring), tile_(plan.tile_size(in_->channels(), in_->length(), 1)) {}

  // Calls body(the output's span, the input's region) for this thread's tiles.
  template <class Body>
  void for_tiles(const Pass& pass, const Body& body) const {
    const Index length = out_.elements() / in_->channels();
    pass.for_tiles(in_->channels(), tile_, [&](Index block, Range channels) {
      body(Span{block, channels.first * length, channels.size() * length},
           in_->slab(block, channels));
    });
  }
  Index offset_of(const Pass& pass, const Span& span) const {
    return ((span.block * out_.elements()) + span.first) * pass.lanes;
  }

 private:
  Index tile_;  // channels
};

class PooledMaximum final : public PooledStage {
 public:
  PooledMaximum(Plan& plan, const Wiring& wiring)
      : PooledStage(plan, wiring), window_(wiring), pooled_(in_->pooled()) {
    const auto overlap = [](const Sweep& sweep) { return divide_up(sweep.taps, sweep.stride); };
    Contest& contest =
        pooled_.contest = {.windows = out_.length(),
                           .taps = window_.taps(),
                           .entries_each = overlap(window_.down) * overlap(window_.across)};
    inputs_ = plan.arena.reserve<int32_t>(Use::workspace, contest.windows * contest.taps);
    entries_ =
        plan.arena.reserve<Contest::Entry>(Use::workspace, in_->length() * contest.entries_each);
    pooled_.gradient = out_.gradient_buffer();
    pooled_.block_floats = out_.block_floats();
    pooled_.winners = plan.arena.reserve<uint8_t>(
        Use::activations, in_.learns ? plan.max_blocks * out_.elements() * plan.lanes : 0);
  }

  void initialize() const override {
    const Sweep& down = window_.down;
    const Sweep& across = window_.across;
    Contest& contest = pooled_.contest;
    contest.inputs = inputs_.data();
    contest.entries = entries_.data();
    std::fill_n(entries_.data(), in_->length() * contest.entries_each,
                Contest::Entry{0, Contest::kNoTap});
    for (int32_t window = 0; window < contest.windows; ++window) {
      const auto read_by = [](const Sweep& sweep, Index output) {
        return sweep.read_by({output, output + 1}).clipped_to({0, sweep.inputs});
      };
      const Range lines = read_by(down, window / across.outputs);
      const Range positions = read_by(across, window % across.outputs);
      int32_t* inputs = inputs_.data() + (window * contest.taps);
      int32_t tap = 0;
      for (Index line = lines.first; line < lines.end; ++line) {
        for (Index position = positions.first; position < positions.end; ++position, ++tap) {
          inputs[tap] = static_cast<int32_t>((line * across.inputs) + position);
          Contest::Entry* entry = entries_.data() + (inputs[tap] * contest.entries_each);
          while (entry->tap != Contest::kNoTap) ++entry;
          *entry = {window, tap};
        }
      }
      std::fill(inputs + tap, inputs + contest.taps, inputs[0]);
    }
  }

  void forward(const Pass& pass) const override {
    const bool keeps = pass.step != nullptr && in_.needs_gradient(pass);
    for_tiles(pass, [&](const Span& span, const Region& region) {
      in_->with_tail(pass, region, [&](const kernels::Patch& patch, const kernels::Tail& tail) {
        kernels::pick_maxima(patch, tail, pooled_.contest, out_.raw(span).data,
                             keeps ? pooled_.winners.data() + offset_of(pass, span) : nullptr);
      });
      out_.written(pass, span);
    });
  }

  void backward(const Pass& /*pass*/) const override {}

 private:
  Window window_;
  Pooled& pooled_;
  Buffer<int32_t> inputs_;
  Buffer<Contest::Entry> entries_;
};

class PooledMean final : public PooledStage {
 public:
  PooledMean(Plan& plan, const Wiring& wiring) : PooledStage(plan, wiring), pooled_(in_->pooled()) {
    const Index floats = plan.max_blocks * out_.elements() * plan.lanes;
    pooled_.gradient = plan.arena.reserve<float>(Use::activations, floats);
    passed_ = plan.arena.reserve<float>(Use::activations, 2 * floats);
    scratch_.output_gradient.fit(out_.elements() * plan.lanes);
  }

  void forward(const Pass& pass) const override {
    for_tiles(pass, [&](const Span& span, const Region& region) {
      in_->with_tail(pass, region, [&](const kernels::Patch& patch, const kernels::Tail& tail) {
        kernels::average_channels(
            patch, tail, out_.raw(span).data,
            pass.step != nullptr ? passed_.data() + (2 * offset_of(pass, span)) : nullptr);
      });
      out_.written(pass, span);
    });
  }

  void backward(const Pass& pass) const override {
    if (!in_.needs_gradient(pass)) return;
    for_tiles(pass, [&](const Span& span, const Region& region) {
      const BatchNorm* norm = in_->norm();
      kernels::share_out_means(
          out_.gradient(pass, span, scratch_.output_gradient.data(pass.thread)),
          passed_.data() + (2 * offset_of(pass, span)), span.count, in_->length(),
          pooled_.gradient.data() + offset_of(pass, span),
          norm != nullptr ? norm->gradient_sums(pass, region.channels.first) : nullptr);
    });
  }

 private:
  Pooled& pooled_;
  Buffer<float> passed_;
};

}  // namespace

std::unique_ptr<Stage> make_pooled_maximum(Plan& plan, const Wiring& wiring) {
  return std::make_unique<PooledMaximum>(plan, wiring);
}

std::unique_ptr<Stage> make_pooled_mean(Plan& plan, const Wiring& wiring) {
  return std::make_unique<PooledMean>(plan, wiring);
}

}  // namespace trainhost::cpu
