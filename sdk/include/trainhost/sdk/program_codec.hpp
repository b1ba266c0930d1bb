// Between Program and ThProgram.
#pragma once

#include <trainhost/plugin.h>
#include <trainhost/sdk/program.hpp>

#include <deque>
#include <vector>

namespace trainhost::sdk {

// Copies the program. Throws TH_INVALID for an index out of range, and TH_UNSUPPORTED unless it has
// one input, one target and one output.
Program decode_program(const ThProgram* program);

// The C view of a Program, which must outlive it.
class EncodedProgram {
 public:
  explicit EncodedProgram(const Program& program);
  EncodedProgram(const EncodedProgram&) = delete;
  EncodedProgram& operator=(const EncodedProgram&) = delete;

  const ThProgram* get() const { return &program_; }

 private:
  ThNode encode(const Node& node);

  std::deque<std::vector<ThAttribute>> attributes_;
  std::vector<ThValue> values_;
  std::vector<ThVariable> variables_;
  std::vector<ThNode> nodes_;
  ThNode loss_{};
  ThNode optimizer_{};
  ThProgram program_{};
};

}  // namespace trainhost::sdk
