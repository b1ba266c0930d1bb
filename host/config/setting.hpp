// A YAML value that knows where it was written. A scalar stays text until the key that owns it
// says what type it has, so `no` is never a surprise boolean, nor `1e-3` a string.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trainhost {

struct Bounds {
  double low = 0;
  double high = 0;
  bool low_excluded = false;
  bool high_excluded = false;

  bool contains(double value) const;
  // "at least 0 and less than 1"
  std::string describe() const;
};

struct Setting {
  enum class Kind : uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string text;
  std::vector<Setting> items;  // of a list or a map
  std::string key;             // within its map
  std::string path;            // "training.batch_size"
  std::string where;           // "fan.yaml:12"

  // Throws "fan.yaml:12: training.batch_size: PROBLEM".
  [[noreturn]] void reject(const std::string& problem) const;
  // Rejects a value that is not `expected`, showing what it is.
  [[noreturn]] void reject_as_not(const std::string& expected) const;

  const std::string& as_text() const;
  bool as_switch() const;
  int64_t as_integer(int64_t low, int64_t high) const;
  double as_real(const Bounds& bounds) const;
  // Ignores case, and returns the choice's own spelling.
  std::string as_choice(std::span<const std::string> choices) const;
  // "512MiB", "2 GB", or a plain count of bytes.
  uint64_t as_bytes() const;
  // "80MHz", "1.2 GHz", or a plain count of hertz.
  double as_hertz() const;
  const std::vector<Setting>& as_list() const;
  // A list's items, a tuple's as Python writes it, or else this value alone.
  std::vector<Setting> as_items() const;
  // Rejects a key outside `known`, with a suggestion. Null is the empty map.
  const std::vector<Setting>& as_map(std::span<const std::string> known) const;

  // Null if it is absent or has no value.
  const Setting* find(std::string_view name) const;
  bool is(std::string_view word) const;

  bool operator==(const Setting&) const = default;
};

}  // namespace trainhost
