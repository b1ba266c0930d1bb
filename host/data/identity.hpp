// Whether two runs have the same data, wherever its files are.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/corpus.hpp"
#include "data/dataset.hpp"

namespace trainhost {

std::vector<SourceDigest> digest_sources(const Corpus& corpus);

// A digest of the sources in their order, the classes, and which windows each split has.
std::string digest_dataset(const Dataset& dataset);

// "fan/a.csv has changed"; empty if every source is as it was.
std::string describe_change(std::span<const SourceDigest> before,
                            std::span<const SourceDigest> after);

}  // namespace trainhost
