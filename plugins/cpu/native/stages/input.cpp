// Moves the host's batch, [sample][element], into the lanes.
#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

class Input final : public Stage {
 public:
  Input(const Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        index_(wiring.node.integer("index")),
        tile_(
            plan.tile_size(out_.channels(), out_.length(), divide_up(plan.lanes, out_.length()))) {}

  void forward(const Pass& pass) const override {
    const auto* batch = static_cast<const float*>(pass.batch->inputs[index_]);
    pass.for_tiles(out_.channels(), tile_, [&](Index block, Range channels) {
      const Region region{block, channels, {0, out_.length()}};
      pass.take_samples(block, batch + (channels.first * out_.length()), out_.elements(),
                        channels.size() * out_.length(), out_.raw(region).data);
      out_.written(pass, region);
    });
  }

  // Nothing comes before the input.
  void backward(const Pass& /*pass*/) const override {}

 private:
  Index index_;  // among the program's
  Index tile_;   // channels
};

}  // namespace

std::unique_ptr<Stage> make_input(Plan& plan, const Wiring& wiring) {
  return std::make_unique<Input>(plan, wiring);
}

}  // namespace trainhost::cpu
