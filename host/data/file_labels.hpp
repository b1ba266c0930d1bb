// The classes and groups that files have by their names.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/data_file.hpp"

namespace trainhost {

// Edge Impulse's exports: a folder's info.labels, or else names such as "idle.1a2b.csv". Gives the
// files their labels only if all of them have one, and returns whether they do.
bool label_as_exported(std::span<DataFile> files);

// Applies label_pattern, group_pattern and label_map. For `predict`, a file's label is its truth,
// and is also the name of a folder above it that is one of `known` classes.
void label_files(std::vector<DataFile>& files, const DataSettings& config,
                 std::span<const std::string> known);

}  // namespace trainhost
