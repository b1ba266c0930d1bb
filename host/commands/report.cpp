#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "commands/commands.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/pages.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

std::vector<RunView> read_runs(const std::vector<std::string>& folders) {
  std::vector<RunView> runs;
  std::vector<std::string> names;
  names.reserve(folders.size());
  for (const std::string& folder : folders)
    names.push_back(runs.emplace_back(read_run({folder})).name);
  for (size_t i = 0; i < runs.size(); ++i) {
    if (std::ranges::count(names, names[i]) > 1) runs[i].name = folders[i];
  }
  return runs;
}

fs::path page_path(const std::vector<std::string>& folders, const std::string& output) {
  const bool compares = folders.size() > 1;
  if (output.empty() && !compares) return RunFolder{folders[0]}.report();
  fs::path path = output.empty() ? "." : output;
  std::error_code error;  // the write reports that
  if (!path.has_filename() || fs::is_directory(path, error))
    path /= compares ? "comparison.html" : "report.html";
  if (is_present(path) && !is_stream(path) && !is_our_page(read_bytes(path)))
    reject("{}: is no report of trainhost's, and would be replaced; choose another --output",
           path.string());
  fs::create_directories(path.parent_path(), error);
  return path.lexically_normal();
}

}  // namespace

int write_report_page(const std::vector<std::string>& folders, const std::string& output) {
  const std::vector<RunView> runs = read_runs(folders);
  const fs::path path = page_path(folders, output);
  try {
    const std::string page =
        runs.size() == 1 ? run_page(runs[0])
                         : comparison_page(fmt::format("{} runs compared", runs.size()), runs);
    output.empty() ? replace_file(path, page) : write_output(path, page);
    TextTable table = run_facts(runs);
    const TextTable scores = compared_scores(runs);
    table.insert(table.end(), scores.begin() + 1, scores.end());
    for (const std::string& line : table_lines(table)) logger().info("{}", line);
  } catch (const Failure&) {
    throw;
  } catch (const std::exception& error) {
    reject("{}: a summary.json or plot.json is damaged ({}); copy the run again",
           fmt::join(folders, ", "), error.what());
  }
  logger().info("\nwrote {}", path.string());
  return 0;
}

}  // namespace trainhost
