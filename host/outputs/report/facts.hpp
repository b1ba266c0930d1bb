// The tables of a report, for one run or for several side by side.
#pragma once

#include <span>

#include "outputs/report/html.hpp"
#include "outputs/report/run_view.hpp"

namespace trainhost {

// A column for each run. Beside a later run's number is how it differs from the first run's.
TextTable run_facts(std::span<const RunView> runs);
TextTable compared_scores(std::span<const RunView> runs);
// A table of the keys on which the runs differ.
TextTable config_differences(std::span<const RunView> runs);

// A column for the validation, and one for the test.
TextTable own_scores(const RunView& run);
// One for the float model, and one for the quantized.
TextTable quantized_scores(const RunView& run);

// The shipping model's scores by class: each class's precision and recall, and the samples that it
// gets most wrong.
TextTable class_scores(const RunView& run);
TextTable worst_samples(const RunView& run);

// "1.2 GFLOP/s", with its unit, for a number of summary.json such as "/train_seconds". Else empty.
std::string format_fact(const RunView& run, const std::string& path);

// The table's lines in columns, for a terminal.
std::vector<std::string> table_lines(const TextTable& table);

}  // namespace trainhost
