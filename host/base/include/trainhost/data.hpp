// Data for libtrainhost, in files or in memory. Memory is borrowed, and never changed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace trainhost {

// A row-major array. Only labels may be texts.
struct Array {
  std::vector<int64_t> shape;
  std::variant<std::span<const float>, std::span<const double>, std::span<const std::string>>
      values;
};

// Samples, which are read as the same arrays in an .npz file are.
struct Arrays {
  Array x;  // [samples, features], [samples, channels, time] or [samples, channels, height, width]
  std::optional<Array> y{};  // [samples] of labels, or [samples] or [samples, targets] of numbers
};

// A missing cell is a NaN or an empty text. A time is a text, such as 2024-01-31T12:00:00.
struct NamedColumn {
  std::string name;
  std::variant<std::span<const double>, std::span<const std::string>> cells;
};

// A table, whose columns get their roles as a CSV file's do.
using Columns = std::vector<NamedColumn>;

// The path may be a file's, a folder's or an archive's, or a URL.
using Data = std::variant<std::filesystem::path, Arrays, Columns>;

}  // namespace trainhost
