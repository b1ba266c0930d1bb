// Drives an executable from a test.
#pragma once

#include <trainhost/sdk/executable.hpp>

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "native/native.hpp"

namespace trainhost::testing {

using Arrays = std::vector<std::vector<float>>;  // one a variable
using Tensors = std::map<std::string, std::vector<float>>;

struct Samples {
  std::vector<float> inputs;
  std::vector<int64_t> labels;  // also without classes, for their number
  std::vector<float> targets{};

  Samples slice(int64_t first, int64_t count) const;
};

Samples draw_samples(const sdk::Program& program, int64_t count, float offset,
                     std::mt19937& random);

class Runner {
 public:
  // These two are in reference.cpp, since the rest needs no LibTorch.
  static Runner eager(const sdk::Program& program, const Arrays& weights, int64_t max_samples);
  static Runner aot_eager(const sdk::Program& program, const Arrays& weights, int64_t max_samples);
  // Uses all `threads`, however small the model, as far as it has tiles for them.
  static Runner native(const sdk::Program& program, const Arrays& weights, int64_t max_samples,
                       int threads, cpu::Precision precision = cpu::Precision::fp32);

  Runner(const sdk::Program& program, const Arrays& weights,
         std::unique_ptr<sdk::Executable> executable);

  std::string backend() const { return executable_->backend(); }
  ThResult forward_backward(Samples samples, int64_t first_place = 0);
  ThResult train_step(Samples samples);
  ThResult apply_update();
  void reduce(int64_t own_samples, int64_t all_samples) {
    executable_->reduce(own_samples, all_samples);
  }
  std::vector<float> infer(Samples samples);

  // All state, the step counts too.
  Tensors state();
  void write(const std::string& name, const std::vector<float>& values);

  ThStep step{};
  std::vector<ThGroup> groups;

 private:
  template <class Call>
  ThResult run(Samples& samples, int64_t first_place, Call call);

  int64_t outputs_;
  std::unique_ptr<sdk::Executable> executable_;
};

double largest(const std::vector<float>& values);
// Infinite if either holds a NaN.
double largest_difference(const std::vector<float>& a, const std::vector<float>& b);

}  // namespace trainhost::testing
