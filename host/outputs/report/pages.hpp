// report.html.
#pragma once

#include <span>
#include <string>

#include "outputs/report/html.hpp"
#include "outputs/report/run_view.hpp"

namespace trainhost {

std::string run_page(const RunView& run);

// `first` comes before the comparison.
std::string comparison_page(const std::string& title, std::span<const RunView> runs,
                            const Html& first = {});

}  // namespace trainhost
