// A config or a run may come from anyone, so a program that it names needs the user's consent: the
// option --allow-programs, or the key typed with --set.
#pragma once

#include <array>

#include "config/config.hpp"

namespace trainhost {

inline constexpr std::array kProgramKeys{"training.stop_command", "common.target_compiler"};

// Before a new run: rejects a stop_command without that consent, since the run may rely on it to
// end.
void require_consent(const Config& config, bool is_allowed);

// Takes the programs without that consent out of the config's fields, with a warning. `resolved`
// keeps them.
void withhold_programs(Config& config, bool is_allowed);

}  // namespace trainhost
