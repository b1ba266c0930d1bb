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

  Buffer add(bool holds_bytes, int64_t count);
  // Floats that lie elsewhere, as constants do.
  Buffer add_outside(std::string address, int64_t count);
  bool holds_bytes(Buffer buffer) const { return buffers_[buffer].holds_bytes; }
  // Whether it is in the arena, and has just this many elements.
  bool is_own(Buffer buffer, int64_t count) const {
    return buffers_[buffer].address.empty() && buffers_[buffer].count == count;
  }
  void make_output(Buffer buffer) { buffers_[buffer].address = "output"; }

  // What stands for the buffer's address until `place`. The buffer lives through the current step.
  std::string use(Buffer buffer);
  void next_step() { ++step_; }

  // Declares the arrays, and returns the code with its addresses.
  std::string place(std::string_view code, CUnit& unit);

 private:
  struct Span {
    bool holds_bytes = false;
    int64_t count = 0;
    int first = 0;  // steps
    int last = 0;
    int64_t offset = 0;
    std::string address{};
  };

  std::vector<Span> buffers_;
  int step_ = 0;
};

}  // namespace trainhost
