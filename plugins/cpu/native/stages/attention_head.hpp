// One head of attention on one block. The scores are computed for a few queries at a time, and
// again in the backward pass, so that memory grows with the length and not its square.
#pragma once

#include <optional>

#include "native/dropout.hpp"
#include "native/stages/stage.hpp"

namespace trainhost::cpu {

class AttentionHead {
 public:
  struct Sizes {
    Index queries;
    Index keys;
    Index features;  // of a query or a key
    Index value_features;
    float scale;
  };

  // These have a row for each feature and a column for each position, but the mask has a row for
  // each key and a column for each query. A mask, or any gradient, may have no data.
  struct Operands {
    kernels::Matrix query;
    kernels::Matrix key;
    kernels::Matrix value;
    kernels::Matrix mask{};
  };

  // Whose masks a dropout takes.
  struct Place {
    Index block;
    Index head;
  };

  // The node says whether it is causal, and its dropout. Fits the `work` scratch.
  AttentionHead(const Plan& plan, const Wiring& wiring, const Sizes& sizes);

  bool is_causal() const { return is_causal_; }
  void forward(const Pass& pass, Place place, const Operands& in, const kernels::Matrix& out) const;
  // Adds to the gradients if it `adds`, which it must where it is causal or masked.
  void backward(const Pass& pass, Place place, const Operands& in, const kernels::Matrix& given,
                const Operands& gradients, bool adds) const;

 private:
  // Of some queries, as [key][query].
  struct Scores {
    Range queries;
    Index keys;  // that any of them sees
    kernels::Matrix weights;
    kernels::Matrix kept;  // after the dropout
  };

  Scores score(const Pass& pass, Place place, const Operands& in, Index first_query) const;

  Sizes sizes_;
  bool is_causal_;
  std::optional<DropoutLayer> dropout_;
  Index row_;  // between queries, in scratch
  Buffer<float> work_;
};

}  // namespace trainhost::cpu
