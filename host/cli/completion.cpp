// Shell completion. The scripts in completion/ pass the line up to the cursor, and get a candidate
// on each line, or ":files" where the shell is to add its own.
#include <algorithm>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cli/commands.hpp"
#include "commands/check/assumed_devices.hpp"
#include "config/keys.hpp"
#include "device/discovery.hpp"
#include "model/zoo.hpp"

namespace trainhost {
namespace {

struct Candidates {
  std::vector<std::string> words{};
  bool files = false;
};

Candidates settings(const std::string& begun) {
  Candidates found;
  const Key* key =
      begun.find('=') == std::string::npos ? nullptr : find_key(begun.substr(0, begun.find('=')));
  if (key == nullptr) {
    for (const Key& each : config_keys()) found.words.push_back(each.name + "=");
    return found;
  }
  found.words = key->type.accepts.words;
  if (key->type.accepts.kind == Accepts::Kind::on_off)
    found.words.insert(found.words.end(), {"true", "false"});
  if (key->name == "training.model_name") {
    for (const ZooModel& model : zoo_models(installed_data("models")))
      found.words.push_back(model.name);
  }
  for (std::string& word : found.words) word.insert(0, key->name + "=");
  found.files = key->type.accepts.kind == Accepts::Kind::path;
  return found;
}

Candidates plugins() {
  Candidates found{{}, true};
  for (const PluginFile& plugin : list_plugins(plugin_folders({}))) {
    // Its name is a file's, and would be put on the line as it is.
    if (shell_word(plugin.name) == plugin.name) found.words.push_back(plugin.name);
  }
  return found;
}

Candidates values(const std::string& option, const std::string& begun) {
  if (option == "set") return settings(begun);
  Candidates found;
  std::string form = option_value_name(option);
  if (option == "backend") {
    found = plugins();
    found.words.emplace_back("auto");
    found.files = begun.find('/') != std::string::npos;
  } else if (option == "assume-device") {
    for (const AssumedDevice& device : assumed_devices()) found.words.push_back(device.name);
  } else if (form.find('|') != std::string::npos) {
    std::ranges::replace(form, '|', ' ');
    found.words = words_of(form);
  } else {
    found.files = form == "DIR" || form == "FILE";
  }
  return found;
}

bool takes_value(const std::string& word) {
  return word.starts_with("--") && !option_value_name(word.substr(2)).empty();
}

// `before` is without the program's name.
Candidates candidates(const std::vector<std::string>& before, const std::string& begun) {
  if (!before.empty() && takes_value(before.back())) return values(before.back().substr(2), begun);
  std::vector<std::string> operands;
  for (size_t i = 0; i < before.size(); i += takes_value(before[i]) ? 2 : 1) {
    if (!before[i].starts_with('-')) operands.push_back(before[i]);
  }
  const auto named =
      std::ranges::find(commands(), operands.empty() ? "" : operands[0], &Command::word);
  const Command& command = named == commands().end() ? commands()[0] : *named;
  Candidates found;
  if (begun.starts_with('-')) {
    found.words = {"--help", "--version"};
    for (const std::string& option : command.options) found.words.push_back("--" + option);
  } else if (operands.empty()) {
    found.files = true;
    for (const Command& each : std::span(commands()).subspan(1)) {
      if (!each.help.empty()) found.words.push_back(each.word);
    }
  } else if (command.run == check_plugin_command) {
    found = plugins();
  } else {
    found = {command.operands.words,
             command.operands.words.empty() && !command.operands.synopsis.empty()};
  }
  return found;
}

}  // namespace

int completion_command(const Arguments& arguments) {
  fmt::print("{}", read_text_file(installed_data("completion") / ("trainhost." + arguments.file)));
  return 0;
}

int complete_line_command(const Arguments& arguments) {
  const std::string& line = arguments.file;
  const size_t start = line.find_last_of(" \t\n") + 1;
  const std::string begun = line.substr(start);
  std::vector<std::string> before = words_of(line.substr(0, start));
  if (!before.empty()) before.erase(before.begin());
  const Candidates found = candidates(before, begun);
  for (const std::string& word : found.words) {
    if (word.starts_with(begun)) fmt::print("{}\n", word);
  }
  if (found.files) fmt::print(":files\n");
  return 0;
}

}  // namespace trainhost
