// A stage that treats its channels apart. A tile is a slab: a few whole channels of one block.
#pragma once

#include "native/stages/stage.hpp"

namespace trainhost::cpu {

class SlabStage : public Stage {
 public:
  void forward(const Pass& pass) const override {
    for_slabs(pass, [&](const Region& in, const Region& out) {
      compute(pass, in, out_.raw(out).data);
      out_.written(pass, out);
    });
  }

  void backward(const Pass& pass) const override {
    for_slabs(pass, [&](const Region& in, const Region& out) {
      float* gradient = scratch_.output_gradient.data(pass.thread);
      out_.read_gradient(pass, out, out_.packed(gradient));
      reverse(pass, in, gradient);
    });
  }

 protected:
  // A slab is all channels if they are `joined`, or if the output has others.
  SlabStage(const Plan& plan, const Wiring& wiring, bool joined = false)
      : Stage(plan, wiring),
        tile_(joined || in_->channels() != out_.channels()
                  ? in_->channels()
                  : plan.tile_size(in_->channels(), 4 * ((2 * in_->length()) + out_.length()), 1)) {
    scratch_.input.fit(tile_ * in_->length() * plan.lanes);
    scratch_.input_gradient.fit(tile_ * in_->length() * plan.lanes);
    scratch_.output_gradient.fit(
        (tile_ == in_->channels() ? out_.elements() : tile_ * out_.length()) * plan.lanes);
  }

  // `out` and `gradient` are the output's slab, with no gaps. `gradient` may be overwritten.
  virtual void compute(const Pass& pass, const Region& in, float* out) const = 0;
  virtual void reverse(const Pass& pass, const Region& in, float* gradient) const = 0;

  Index tile() const { return tile_; }
  Index elements(const Region& in) const { return in.channels.size() * in_->length(); }
  // Into `to`, or else the input's scratch.
  float* read(const Pass& pass, const Region& in, float* to = nullptr) const {
    if (to == nullptr) to = scratch_.input.data(pass.thread);
    in_->read(pass, in, in_->packed(to));
    return to;
  }
  void write_gradient(const Pass& pass, const Region& in, float* gradient) const {
    if (in_->needs_gradient(pass)) in_.write_gradient(pass, in, in_->packed(gradient));
  }

 private:
  template <class Body>
  void for_slabs(const Pass& pass, const Body& body) const {
    pass.for_tiles(in_->channels(), tile_, [&](Index block, Range channels) {
      body(in_->slab(block, channels),
           tile_ == in_->channels() ? out_.whole(block) : out_.slab(block, channels));
    });
  }

  Index tile_;  // input channels
};

}  // namespace trainhost::cpu
