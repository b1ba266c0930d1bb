// What a task's results look like: a confusion matrix, predictions, forecasts or anomaly scores.
#pragma once

#include "outputs/report/html.hpp"
#include "outputs/report/run_view.hpp"

namespace trainhost {

// Figures, each with `prefix` before its title.
Html task_plots(const RunView& run, const std::string& prefix = "");

}  // namespace trainhost
