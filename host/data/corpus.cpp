#include "data/corpus.hpp"

#include <algorithm>

#include "failure.hpp"
#include "text/suggestion.hpp"
#include "text/text.hpp"

namespace trainhost {

namespace fs = std::filesystem;

std::string Corpus::name_of(const Recording& recording) const {
  const std::string& source = sources[recording.source];
  return recording.row < 0 ? source : fmt::format("{} x[{}]", source, recording.row);
}

std::span<const float> Corpus::values_of(const Recording& recording) const {
  return std::span(values).subspan(recording.offset, channels * recording.length);
}

Corpus load_corpus(const fs::path& path, const std::string& key, const Config& config,
                   const std::vector<std::string>& channel_order) {
  try {
    if (fs::is_directory(path)) return read_class_folders(path, config, channel_order);
    if (!fs::exists(path)) {
      config.reject(key, fmt::format("{} does not exist; a relative path starts from the config "
                                     "file's folder, or with --set from the working directory",
                                     path.string()));
    }
  } catch (const fs::filesystem_error& error) {
    reject("{}: cannot be read: {}", (error.path1().empty() ? path : error.path1()).string(),
           error.code().message());
  }
  if (lowercase(path.extension().string()) == ".npz") return read_npz(path, config);
  config.reject(key, fmt::format("{} is neither an .npz file nor a folder; put CSV files in a "
                                 "folder, with a subfolder for each class",
                                 path.string()));
}

void append_corpus(Corpus& corpus, const Corpus& more) {
  if (more.channels != corpus.channels || more.fixed_shape != corpus.fixed_shape) {
    const auto form = [](const Corpus& each) {
      return each.fixed_shape.empty() ? fmt::format("series of {} channels", each.channels)
                                      : "samples of shape " + sdk::describe(each.fixed_shape);
    };
    reject("{}: holds {}, but the training data holds {}; give both the same form",
           more.sources.front(), form(more), form(corpus));
  }
  for (Recording recording : more.recordings) {
    const std::string& label = more.labels[recording.label];
    const auto found = std::ranges::find(corpus.labels, label);
    if (found == corpus.labels.end()) {
      reject("{}: the training data has no class {}; {}", more.name_of(recording), quote(label),
             suggest(label, corpus.labels));
    }
    recording.label = found - corpus.labels.begin();
    recording.offset += corpus.values.size();
    recording.source += corpus.sources.size();
    corpus.recordings.push_back(recording);
  }
  corpus.values.insert(corpus.values.end(), more.values.begin(), more.values.end());
  corpus.sources.insert(corpus.sources.end(), more.sources.begin(), more.sources.end());
}

}  // namespace trainhost
