// The fault that TILED_PLUGIN_FAULT names, as NAME or NAME=SIZE.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace tiled {

struct Fault {
  std::string name;
  int64_t size = 0;  // of a tile, a grid or a vector

  static Fault chosen() {
    const char* given = std::getenv("TILED_PLUGIN_FAULT");
    const std::string text = given == nullptr ? "" : given;
    const size_t equals = text.find('=');
    if (equals == std::string::npos) return {text};
    return {text.substr(0, equals), std::stoll(text.substr(equals + 1))};
  }

  // Each gives the end of a loop over `count` items, which is `count` without that fault.

  // The loop is one tile long.
  int64_t one_tile(std::string_view fault, int64_t count) const {
    return name == fault ? std::min(count, size) : count;
  }
  // Beyond one tile, the loop takes whole tiles and forgets the rest.
  int64_t whole_tiles(std::string_view fault, int64_t count) const {
    return name == fault && count > size ? count - (count % size) : count;
  }
  // The loop runs on to its last tile's end, as far as there is `room`.
  int64_t padded(std::string_view fault, int64_t count, int64_t room) const {
    return name == fault ? std::min(room, (count + size - 1) / size * size) : count;
  }
};

}  // namespace tiled
