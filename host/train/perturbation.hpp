// Small random changes to a training series, so that a network cannot learn a few by heart.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace trainhost {

// It keeps its working memory from sample to sample.
class Perturber {
 public:
  // `sample` is [channel][row], and `key` decides all that is drawn for it.
  void perturb(std::span<float> sample, int64_t channels, double strength, uint32_t key);

 private:
  // By row:
  std::vector<int32_t> sources_;
  std::vector<float> gains_;
  std::vector<float> moved_;
};

}  // namespace trainhost
