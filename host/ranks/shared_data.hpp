#pragma once

#include "data/dataset.hpp"
#include "ranks/ranks.hpp"

namespace trainhost {

// As load_dataset. The first rank of each machine does it, and the others map what it has made.
Dataset load_once_a_machine(const Config& config, const Fitted* trained, Ranks& ranks);

}  // namespace trainhost
