// pooled_kernels. A tile is one dilation of one block, and nothing in it learns.
#include <algorithm>

#include "native/kernels/triples.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {
namespace {

class KernelBank final : public Stage {
 public:
  KernelBank(Plan& plan, const Wiring& wiring)
      : Stage(plan, wiring),
        variables_(plan.variables),
        weights_(variables_.placement(wiring.node.variables.at(0)).offset),
        thresholds_(variables_.placement(wiring.node.variables.at(1)).offset),
        dilations_(wiring.node.integers("dilations").begin(),
                   wiring.node.integers("dilations").end()),
        paddings_(wiring.node.integers("paddings").begin(), wiring.node.integers("paddings").end()),
        length_(wiring.in_shape().back()),
        margin_(std::ranges::max(paddings_)),
        line_(length_ + (2 * margin_)) {
    constexpr std::array<std::string_view, 4> kPoolings{"share", "runs", "winner", "match"};
    const sdk::Shape& shape = wiring.program.variables.at(wiring.node.variables[0]).shape;
    const auto* pooling = std::ranges::find(kPoolings, wiring.node.text("pooling"));
    if (pooling == kPoolings.end()) wiring.node.decline("this pooling is not supported");
    bank_ = {static_cast<kernels::Bank::Pooling>(pooling - kPoolings.begin()), shape.at(1),
             shape.at(2), shape.at(3),
             wiring.program.variables.at(wiring.node.variables[1]).shape.at(2)};
    scratch_.input.fit(bank_.channels * line_ * plan.lanes);
    scratch_.work.fit(plan.lanes * std::max((kernels::Bank::kGroup + 1) * line_,
                                            (bank_.channels + 1) * kernels::kTripleTile));
    triples_ = plan.arena.reserve<kernels::Triple>(Use::workspace, bank_.kernels * bank_.channels,
                                                   plan.threads);
  }

  void forward(const Pass& pass) const override {
    const kernels::Rows padded{scratch_.input.data(pass.thread), line_ * pass.lanes};
    float* work = scratch_.work.data(pass.thread);
    const Index features = out_.elements() / std::ssize(dilations_);
    Index block_read = -1;
    pass.for_tiles(std::ssize(dilations_), 1, [&](Index block, Range tile) {
      if (std::exchange(block_read, block) != block) read(pass, block, padded);
      const Index i = tile.first;
      kernels::Bank bank = bank_;
      bank.dilation = dilations_[i];
      bank.outputs = length_ + (2 * paddings_[i]) - ((bank.taps - 1) * bank.dilation);
      bank.weights =
          variables_.values() + weights_ + (i * bank.kernels * bank.channels * bank.taps);
      bank.thresholds = variables_.values() + thresholds_ + (i * bank.kernels * bank.levels);
      const Span out{block, i * features, features};
      const kernels::Rows in{padded.data + ((margin_ - paddings_[i]) * pass.lanes), padded.stride};
      if (kernels::find_triples(bank, in, triples_.data(pass.thread))) {
        kernels::pool_triples(bank, triples_.data(pass.thread), in, work, out_.raw(out).data);
      } else {
        kernels::pool_bank(bank, in, work, out_.raw(out).data);
      }
      out_.written(pass, out);
    });
  }

  void backward(const Pass& /*pass*/) const override {}

 private:
  void read(const Pass& pass, Index block, kernels::Rows padded) const {
    std::fill_n(padded.data, bank_.channels * padded.stride, 0.0F);
    for (Index channel = 0; channel < bank_.channels; ++channel) {
      in_.read(pass, {block, channel * length_, length_},
               {padded.data + (channel * padded.stride) + (margin_ * pass.lanes)});
    }
  }

  const Variables& variables_;
  Index weights_;
  Index thresholds_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> paddings_;
  Index length_;
  Index margin_;  // zeros at either end of a channel
  Index line_;
  kernels::Bank bank_;
  Buffer<kernels::Triple> triples_;
};

}  // namespace

std::unique_ptr<Stage> make_kernel_bank(Plan& plan, const Wiring& wiring) {
  return std::make_unique<KernelBank>(plan, wiring);
}

}  // namespace trainhost::cpu
