// Where a model's intermediate values lie: in one static array, in which a place is used again once
// its value is no longer needed.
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
  // One that starts where `old` does, for a layer that works in place and changes the size.
  Buffer add_over(Buffer old, int64_t count);
  // Floats that lie elsewhere, as constants do.
  Buffer add_outside(std::string address, int64_t count);
  // A kernel reads this many bytes before the buffer and after it, and makes no use of them.
  void add_margins(Buffer buffer, int64_t before, int64_t after);

  bool holds_bytes(Buffer buffer) const { return buffers_[buffer].holds_bytes; }
  // Whether it is in the arena, and has just this many elements.
  bool is_own(Buffer buffer, int64_t count) const {
    return buffers_[buffer].address.empty() && buffers_[buffer].count == count;
  }
  void make_output(Buffer buffer) { buffers_[buffer].address = "output"; }

  // What stands for the buffer's address until `place`. The buffer lives through the current step.
  std::string use(Buffer buffer);
  void next_step() { ++step_; }
  int step() const { return step_; }

  // Declares the array. Where a char has 16 bits, floats and bytes each get their own.
  void place(CUnit& unit, int char_bytes);
  // These two follow `place`. The second gives the bytes that are in use at each step.
  std::string with_addresses(std::string_view code) const;
  std::vector<int64_t> bytes_in_use() const;

 private:
  struct Span {
    bool holds_bytes = false;
    int64_t count = 0;
    int first = 0;  // steps
    int last = 0;
    Buffer root = 0;  // the first of those that start at one place
    int64_t before = 0;
    int64_t after = 0;
    int64_t offset = 0;  // in bytes
    std::string address{};

    // Every buffer starts at a word.
    int64_t bytes() const { return holds_bytes ? (count + 3) / 4 * 4 : 4 * count; }
  };
  using Chain = std::vector<Span*>;

  static int64_t lowest_offset(const Chain& chain, const std::vector<const Span*>& placed);
  // These two return the size of the array.
  static int64_t place_in_order(const std::vector<Chain>& chains);
  static int64_t place_well(const std::vector<Chain>& chains);
  static void place_in_array(const std::vector<Chain>& chains, CUnit& unit);

  std::vector<Span> buffers_;
  std::vector<int64_t> changes_;  // of the bytes in use, at each step
  int step_ = 0;
};

}  // namespace trainhost
