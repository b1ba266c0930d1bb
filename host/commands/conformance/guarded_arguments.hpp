// One call's arguments, copied as another version of the host might pass them, with a guard after
// each. Once the call is over they are overwritten, so a plugin that kept one goes wrong.
#pragma once

#include <trainhost/plugin.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

namespace trainhost::conformance {

enum class Sizes : uint8_t {
  same,
  longer,   // with fields that this version lacks
  shorter,  // inputs end after their last field that is not zero, and outputs lack their last
};

class GuardedArguments {
 public:
  // `destination` is the argument, if any, whose tensors the plugin is to fill.
  explicit GuardedArguments(Sizes sizes, const void* destination = nullptr)
      : sizes_(sizes), destination_(destination) {}

  // Handles and numbers.
  template <class Argument>
  Argument guard(Argument argument) {
    return argument;
  }
  const char* guard(const char* text);
  const ThProgram* guard(const ThProgram* program);
  const ThCompileOptions* guard(const ThCompileOptions* options);
  const ThPrecisionRequest* guard(const ThPrecisionRequest* request);
  const ThPerformanceOptions* guard(const ThPerformanceOptions* options);
  const ThBatch* guard(const ThBatch* batch);
  const ThStep* guard(const ThStep* step);
  const DLTensor* guard(const DLTensor* ours);

  ThError* guard(ThError* ours);
  ThDeviceInfo* guard(ThDeviceInfo* ours);
  ThPrecisionPolicy* guard(ThPrecisionPolicy* ours);
  ThMemoryEstimate* guard(ThMemoryEstimate* ours);
  ThMemoryUsage* guard(ThMemoryUsage* ours);
  ThExecutableInfo* guard(ThExecutableInfo* ours);
  ThResult* guard(ThResult* ours);

  // Copies the outputs back. Throws a Violation if `function` wrote where it may not.
  void end(const char* function);

 private:
  struct Block {
    std::string name;
    std::vector<std::byte> bytes;  // with the guard
    std::vector<std::byte> given;  // without
    void* output = nullptr;        // where it is copied back to
    size_t skipped = 0;            // at the start of an output: its struct_size
    size_t returned = 0;
  };

  Block& block(std::string name, const void* data, size_t size);
  // A read-only copy that ends where an unreadable page starts.
  const void* fenced(const void* data, size_t size);
  template <class Record>
  Record* output(const char* name, Record* ours, size_t last_field);
  template <class Record>
  ThArray records(const std::vector<Record>& ours);
  template <class Record>
  const Record* record(const Record& ours);
  ThArray numbers(const ThArray& ours);
  ThNode node(ThNode ours);
  DLTensor tensor(DLTensor ours, bool is_output);

  Sizes sizes_;
  const void* destination_;
  std::list<Block> blocks_;
  std::vector<std::shared_ptr<void>> fences_;
};

}  // namespace trainhost::conformance
