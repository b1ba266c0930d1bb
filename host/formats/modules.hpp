// What the host and its reader modules hand each other. A module holds a heavy library, and is
// loaded only for a file that needs it. Each function returns why it failed, or nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/times.hpp"

namespace trainhost::modules {

// A column's cells follow its start, in one of the two ways.
struct ColumnSink {
  std::function<void(const std::string& name, bool is_text, TimeForm form)> start;
  std::function<void(std::span<const double>)> add_numbers;
  std::function<void(std::string_view)> add_text;
  std::function<void(const std::string& name, const std::string& type)> leave_out;
};

struct Matrix {
  std::string name;
  std::vector<int64_t> shape;
  std::vector<double> numbers;     // column-major
  std::vector<std::string> texts;  // in their place
};

struct Recorded {
  int64_t rate = 0;
  int64_t channels = 0;
  uint64_t missing_bytes = 0;  // that its header promises
  std::vector<float> values;   // [step][channel], within 1
};

#define TRAINHOST_MODULE_CALL extern "C" __attribute__((visibility("default")))

TRAINHOST_MODULE_CALL void trainhost_read_parquet(const std::string& path, uint64_t most_values,
                                                  const ColumnSink& sink, std::string& failure);
TRAINHOST_MODULE_CALL void trainhost_read_mat(const std::string& path, uint64_t most_values,
                                              std::vector<Matrix>& matrices, std::string& failure);
// With `most_values` 0, it reads only the rate and the channels.
TRAINHOST_MODULE_CALL void trainhost_read_sound(const std::string& path, uint64_t most_values,
                                                Recorded& sound, std::string& failure);
TRAINHOST_MODULE_CALL void trainhost_resample_sound(Recorded& sound, double rate,
                                                    std::string& failure);

}  // namespace trainhost::modules
