// FOLDER/classes/LABEL/*.csv, as ModelZoo has it, or FOLDER/LABEL/*.csv.
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "data/corpus.hpp"
#include "data/csv.hpp"
#include "failure.hpp"
#include "text/text.hpp"
#include "text/text_file.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// What file managers, archivers and office programs leave behind.
bool is_litter(const fs::path& path) {
  const std::string name = lowercase(path.filename().string());
  return name.starts_with('.') || name.starts_with("~$") || name == "__macosx" ||
         name == "thumbs.db" || name == "desktop.ini";
}

bool is_table(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_litter(entry.path())) entries.push_back(entry.path());
  }
  std::ranges::sort(entries, {}, [](const fs::path& path) { return path.native(); });
  return entries;
}

class FolderReader {
 public:
  FolderReader(const Config& config, const std::vector<std::string>& channel_order)
      : config_(config) {
    corpus_.channel_names = channel_order;
  }

  Corpus read(const fs::path& folder) {
    for (const fs::path& entry : sorted_entries(folder)) {
      if (!fs::is_directory(entry)) {
        if (is_table(entry))
          notes_["skipped, being in no class's folder"].push_back(entry.string());
        continue;
      }
      const size_t before = corpus_.recordings.size();
      corpus_.labels.push_back(entry.filename().string());
      read_class(entry);
      if (corpus_.recordings.size() == before) {
        reject("{}: this class has no .csv, .tsv or .txt file; add some, or move the folder away",
               entry.string());
      }
    }
    if (corpus_.labels.empty()) {
      reject("{}: no class folders here; put each class's CSV files in a subfolder named after it",
             folder.string());
    }
    for (const auto& [note, files] : notes_) {
      spdlog::warn("{}{}: {}", files.front(),
                   files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "", note);
    }
    return std::move(corpus_);
  }

 private:
  void read_class(const fs::path& folder) {
    for (const fs::path& entry : sorted_entries(folder)) {
      if (fs::is_directory(entry)) {
        read_class(entry);
      } else if (is_table(entry) && lowercase(entry.stem().string()) != "readme") {
        add(parse_csv(read_text_file(entry), entry.string(), config_), entry.string());
      } else {
        notes_["skipped, being no .csv, .tsv or .txt data"].push_back(entry.string());
      }
    }
  }

  // Where each of the corpus's channels is in the series.
  std::vector<size_t> match_channels(const Series& series, const std::string& name) {
    if (corpus_.recordings.empty()) corpus_.channels = series.channels;
    if (series.channels != corpus_.channels) {
      reject(
          "{}: has {} data columns, but {} has {}; give all files the same columns, or choose "
          "some with data_processing_feature_extraction.variables",
          name, series.channels, corpus_.sources.front(), corpus_.channels);
    }
    std::vector<size_t> order(series.channels);
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::string>& names = corpus_.channel_names;
    if (names.empty()) names = series.names;
    if (series.names.empty() || series.names == names) return order;

    std::vector<std::string> theirs(series.names.size());
    std::ranges::transform(series.names, theirs.begin(), lowercase);
    for (size_t channel = 0; channel < order.size(); ++channel) {
      const auto found = names.size() == theirs.size()
                             ? std::ranges::find(theirs, lowercase(names[channel]))
                             : theirs.end();
      if (found == theirs.end()) {
        reject("{}: has the columns {}, but earlier files have {}; give all files the same names",
               name, series.names, names);
      }
      order[channel] = found - theirs.begin();
      *found = "\n";  // taken: no name holds a line end
    }
    return order;
  }

  void add(const Series& series, const std::string& name) {
    const std::vector<size_t> order = match_channels(series, name);
    corpus_.recordings.push_back({.offset = corpus_.values.size(),
                                  .length = series.length,
                                  .label = std::ssize(corpus_.labels) - 1,
                                  .source = corpus_.sources.size()});
    corpus_.sources.push_back(name);
    for (const size_t channel : order) {
      const auto row = std::span(series.values).subspan(channel * series.length, series.length);
      corpus_.values.insert(corpus_.values.end(), row.begin(), row.end());
    }
    for (const std::string& note : series.notes) notes_[note].push_back(name);
  }

  const Config& config_;
  Corpus corpus_;
  std::map<std::string, std::vector<std::string>> notes_;  // and the files that each is about
};

}  // namespace

Corpus read_class_folders(const fs::path& folder, const Config& config,
                          const std::vector<std::string>& channel_order) {
  fs::path root = folder;
  for (const fs::path& entry : sorted_entries(folder)) {
    if (lowercase(entry.filename().string()) == "classes" && fs::is_directory(entry)) root = entry;
  }
  return FolderReader(config, channel_order).read(root);
}

}  // namespace trainhost
