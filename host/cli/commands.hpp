// The table of commands. Parsing, the help and completion come from it.
#pragma once

#include <string>
#include <vector>

#include "cli/arguments.hpp"

namespace trainhost {

struct Operands {
  std::string synopsis{};  // "RUN DATA"
  std::string needed{};    // "a run folder and data"
  size_t count = 0;
  bool takes_more = false;
  std::vector<std::string> words{};  // the choices, where they are not files
};

struct Command {
  std::string word;  // empty for training
  Operands operands;
  std::string help;  // empty for one that only trainhost and its scripts run
  std::vector<std::string> options;
  // Returns the exit code, or throws a Failure.
  int (*run)(const Arguments& arguments);
};

// Training is the first.
const std::vector<Command>& commands();

int train_command(const Arguments& arguments);
int auto_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int evaluate_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int backends_command(const Arguments& arguments);
int check_plugin_command(const Arguments& arguments);
int models_command(const Arguments& arguments);
int completion_command(const Arguments& arguments);
int complete_line_command(const Arguments& arguments);

}  // namespace trainhost
