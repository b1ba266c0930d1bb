// The commands that are more than one call of the library. Each returns its exit code.
#pragma once

#include "commands/request.hpp"

namespace trainhost {

int run_sweep(const Request& request);
int run_cross_validation(const Request& request, int64_t count);
// `assumed_device` is empty for the plugin's own.
int run_check(const Request& request, const std::string& assumed_device, bool prints_json);
int run_inspection(const Request& request, bool prints_json);
// Writes one run's report, or a comparison of several. `output` may be empty.
int write_report_page(const std::vector<std::string>& folders, const std::string& output);

}  // namespace trainhost
