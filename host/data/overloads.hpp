// Numbers that are no measurements, such as the 9.9e37 that an instrument writes for an overload.
#pragma once

#include "data/corpus.hpp"

namespace trainhost {

// Rejects an input or a target of 1e30 or more, and one of 1e9 or more that is a million times
// further from its column's median than 99% of the column. Beside it, a float holds nothing of
// the others.
void reject_overloads(const Corpus& corpus);

}  // namespace trainhost
