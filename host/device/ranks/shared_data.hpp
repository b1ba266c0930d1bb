#pragma once

#include <functional>

#include "data/dataset.hpp"
#include "device/ranks/ranks.hpp"

namespace trainhost {

// The first rank of each machine calls `load`, and the others map what it has made.
Dataset load_once_a_machine(const std::function<Dataset()>& load, Ranks& ranks);

}  // namespace trainhost
