// Each returns the exit code, or throws a Failure.
#pragma once

#include "cli/arguments.hpp"

namespace trainhost {

int train_command(const Arguments& given);
int check_command(const Arguments& arguments);
int sweep_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int evaluate_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int backends_command(const Arguments& arguments);
int models_command();

}  // namespace trainhost
