#include "data/file_labels.hpp"

#include <algorithm>
#include <boost/regex.hpp>
#include <set>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Adds the folder's listed labels to `labels`, by each file's path.
void read_label_list(const fs::path& folder, std::map<fs::path, std::string>& labels) {
  const fs::path list = folder / "info.labels";
  if (!fs::is_regular_file(list)) return;
  const Json json = Json::parse(read_text_file(list), nullptr, false);
  if (!field(json, "/files").is_array())
    reject("{}: is damaged; export it again, or remove it", list.string());
  for (const Json& file : json.at("files")) {
    if (field(file, "/label/type") == "multi-label") {
      reject("{}: {} has several labels; export it as a table with a column of labels",
             list.string(), quote(text_in(field(file, "/path"))));
    }
    if (field(file, "/label/label").is_string())
      labels[(folder / text_in(field(file, "/path"))).lexically_normal()] =
          field(file, "/label/label");
  }
}

class FilePattern {
 public:
  FilePattern(const DataSettings& config, const char* key, const std::string& text)
      : config_(config), key_(key), text_(text), pattern_(text) {}

  std::optional<std::string> part_of(const DataFile& file) const try {
    if (text_.empty()) return std::nullopt;
    for (const std::string& name : {file.path.filename().string(), file.inner.generic_string()}) {
      boost::smatch match;
      if (boost::regex_search(name, match, pattern_) && match.length(match.size() > 1 ? 1 : 0) > 0)
        return decode_name(match.str(match.size() > 1 ? 1 : 0));
    }
    if (config_.predicts || (config_.scores_only && text_ == config_.group_pattern))
      return std::nullopt;
    config_.reject(
        key_, fmt::format("{} does not match {}; correct it, or list the file in dataset.exclude",
                          quote(text_), file.name));
  } catch (const boost::regex_error&) {
    config_.reject(key_, "this takes too long to match; write a simpler one");
  }

 private:
  const DataSettings& config_;
  const char* key_;
  const std::string& text_;
  boost::regex pattern_;
};

}  // namespace

bool label_as_exported(std::span<DataFile> files) {
  std::set<fs::path> folders;
  for (const DataFile& file : files)
    folders.insert({file.path.parent_path(), file.path.parent_path().parent_path()});
  std::map<fs::path, std::string> listed;
  for (const fs::path& folder : folders) read_label_list(folder, listed);
  std::vector<std::string> labels;
  for (const DataFile& file : files) {
    const std::string stem = file.path.stem().string();
    const size_t dot = stem.find('.');
    const auto found = listed.find(file.path.lexically_normal());
    if (found == listed.end() && (dot == std::string::npos || place_by_name(stem) != Place::open))
      return false;
    labels.push_back(found != listed.end() ? found->second : decode_name(stem.substr(0, dot)));
  }
  for (size_t i = 0; i < files.size(); ++i) files[i].label = labels[i];
  return true;
}

void label_files(std::vector<DataFile>& files, const DataSettings& config,
                 std::span<const std::string> known) {
  const FilePattern labels(config, "dataset.label_pattern", config.label_pattern);
  const FilePattern groups(config, "dataset.group_pattern", config.group_pattern);
  const std::set<std::string> classes(known.begin(), known.end());
  for (DataFile& file : files) {
    if (const std::optional<std::string> label = labels.part_of(file)) file.label = label;
    file.group = groups.part_of(file).value_or("");
    if (config.predicts && config.label_pattern.empty()) {
      const std::string name = file.path.filename().string();
      for (const fs::path& part : file.inner.parent_path() / name.substr(0, name.find('.'))) {
        const std::string word = decode_name(part.string());
        if (classes.contains(config.mapped_label(word).value_or("")) && part != file.path.stem())
          file.label = word;
      }
    }
    const std::optional<std::string> written = file.label;
    if (!written) continue;
    file.label = config.mapped_label(*written);
    if (!file.label && !config.predicts) file.place = Place::left_out;
  }
  std::erase_if(files, [](const DataFile& file) { return file.place == Place::left_out; });
  if (files.empty()) config.reject("dataset.label_map", "this leaves no file; keep some classes");
}

}  // namespace trainhost
