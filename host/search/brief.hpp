// What a search is asked to do, and the limits that its winner must keep.
#pragma once

#include <trainhost/search.hpp>

#include "config/config.hpp"
#include "outputs/export/target_review.hpp"

namespace trainhost {

struct Brief {
  // Rejects a config that names a model, or whose task has no score to choose by.
  Brief(const ConfigSource& source, const std::optional<Data>& data, const SearchOptions& asked);

  // The user's config with these keys set, and the data that is in memory.
  Config config_with(const ConfigValues& keys) const;
  // Whether the winner is one small model for a chip, and no ensemble.
  bool is_for_chip() const { return target.has_value(); }
  bool fits(const Demand& demand) const;
  // "32 KiB of flash and 16 KiB of RAM"
  std::string describe_limits() const;

  Draft draft;
  const Data* memory = nullptr;
  ConfigValues fixed;         // the user's keys of the recipe, which hold for every network
  bool wants_frames = false;  // the config needs frames, and leaves their size to the search
  Config config;              // with a stand-in for the model, and for any such size
  std::optional<Target> target;
};

// The flash that a model takes, with room for the libraries where no compiler has linked them.
uint64_t linked_flash(const Demand& demand, const Target& target);

}  // namespace trainhost
