// A case, compiled by the plugin and trained one update at a time.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "commands/conformance/cases.hpp"
#include "device/device.hpp"

namespace trainhost::conformance {

// Each state's bytes, by its name.
using Snapshot = std::map<std::string, std::string>;

class Exercise {
 public:
  // Compiles the case, and writes the case's first weights, if it has any.
  Exercise(const Device& device, const Case& model, const sdk::CompileOptions& options);

  ThStep step(int64_t update) const;
  BatchView batch(int64_t first, int64_t samples) const;
  BatchView batch() const { return batch(0, case_.samples()); }

  // Each waits for its results, and gives them as one.
  ThResult accumulate(int64_t update);
  ThResult apply(int64_t update);
  // Makes one update, by train_step, where the case has one part.
  ThResult update(int64_t update);
  ThResult results(int64_t update, int64_t samples);

  std::vector<float> infer();
  std::vector<float> read(const std::string& prefix, const sdk::Variable& variable) const;
  // All but the gradients.
  Snapshot snapshot() const;
  void restore(const Snapshot& snapshot);

  Executable executable;

 private:
  const Case& case_;
  std::vector<ThGroup> groups_;
};

// Throws a Violation that names `what` and the element, unless they agree but for rounding.
void require_close(std::span<const float> given, std::span<const float> expected,
                   const std::string& what);
// The name of a state that is not the same in both, bit for bit; empty if there is none.
std::string first_difference(const Snapshot& one, const Snapshot& other);

}  // namespace trainhost::conformance
