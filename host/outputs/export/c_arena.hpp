// Where a model's intermediate values lie: in two static arrays, one of floats and one of bytes, in
// which a place is used again once its value is no longer needed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "outputs/export/c_unit.hpp"

namespace trainhost {

class Arena {
 public:
  using Buffer = size_t;
  static constexpr Buffer kInput = 0;

  Buffer add(bool holds_bytes, int64_t count);
  bool holds_bytes(Buffer buffer) const { return buffers_[buffer].holds_bytes; }
  void make_output(Buffer buffer) { buffers_[buffer].address = "output"; }

  // What stands for the buffer's address until `place`. The buffer lives through the current step.
  std::string use(Buffer buffer);
  void next_step() { ++step_; }

  // Declares the arrays, and returns the code with its addresses.
  std::string place(std::string code, CUnit& unit);

 private:
  struct Span {
    bool holds_bytes = false;
    int64_t count = 0;
    int first = 0;  // steps
    int last = 0;
    int64_t offset = 0;
    std::string address{};
  };

  std::vector<Span> buffers_{Span{.address = "input"}};
  int step_ = 0;
};

}  // namespace trainhost
