// A case, compiled by the plugin and trained one update at a time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "commands/conformance/cases.hpp"
#include "commands/conformance/expected.hpp"
#include "device/device.hpp"

namespace trainhost::conformance {

// Each state's bytes, by its name.
using Snapshot = std::map<std::string, std::string>;

class Exercise {
 public:
  // Compiles the case, and writes the case's first weights, if it has any. Throws as
  // require_named_backend does.
  Exercise(const Device& device, const Case& model, const sdk::CompileOptions& options);

  ThStep step(int64_t update) const;
  BatchView batch(int64_t first, int64_t samples) const;
  BatchView batch() const { return batch(0, case_.samples()); }

  // Each waits for its results, and gives them as one.
  ThResult accumulate(int64_t update);
  ThResult apply(int64_t update);
  // Makes one update, by train_step, where it has one part.
  ThResult update(int64_t update);
  ThResult results(int64_t update, int64_t samples);

  std::vector<float> infer(const BatchView& samples);
  std::vector<float> infer() { return infer(batch()); }
  std::vector<float> read(const std::string& prefix, const sdk::Variable& variable) const;
  // All but the gradients.
  Snapshot snapshot() const;
  void restore(const Snapshot& snapshot);

  Executable executable;

 private:
  // The update's samples from its `place`th on.
  BatchView part(int64_t update, int64_t place, int64_t samples) const;

  const Case& case_;
  std::vector<ThGroup> groups_;
};

// The name of a state that is not the same in both, bit for bit; empty if there is none.
std::string first_difference(const Snapshot& one, const Snapshot& other);

}  // namespace trainhost::conformance
