// An array y that holds several labels for each sample, or one for each step.
#pragma once

#include <span>
#include <string>

#include "config/settings.hpp"
#include "formats/npy.hpp"
#include "formats/series.hpp"

namespace trainhost {

// Rejects a y that is neither [samples, labels] nor a cell of tags for each sample. Returns a name
// for each of its columns, and none for tags.
std::vector<std::string> label_columns_of(const NpyArray& y, int64_t samples,
                                          const std::string& name);
// The sample's cell of tags.
std::string label_set_of(const NpyArray& y, int64_t sample, std::span<const std::string> columns,
                         const std::string& name);

// Gives the series' rows the labels from y's element `first` on. NaN, PyTorch's -100, an empty text
// and what label_map leaves out become an empty label, which is none.
void add_step_labels(const NpyArray& y, int64_t first, const DataSettings& config,
                     const std::string& name, Series& series);

}  // namespace trainhost
