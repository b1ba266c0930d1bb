#include "data/backgrounds.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/layout.hpp"
#include "data/reading.hpp"
#include "formats/sound.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// Knows the files of the validation and test splits by their bytes, since a copy leaks as much.
class HeldOutFiles {
 public:
  HeldOutFiles(const Corpus& corpus, const Pieces& pieces) {
    for (const std::vector<Piece>& split : std::span(pieces).subspan(1)) {
      for (const Piece& piece : split) {
        const size_t source = corpus.recordings[piece.recording].source;
        if (source >= corpus.paths.size()) continue;  // generated data has no files
        std::error_code in_memory;
        const uintmax_t size = fs::file_size(corpus.paths[source], in_memory);
        if (!in_memory) unread_[size].insert(corpus.paths[source]);
      }
    }
  }

  bool contains(const fs::path& file) {
    const auto same_size = unread_.find(fs::file_size(file));
    if (same_size == unread_.end()) return false;
    for (const std::string& path : std::exchange(same_size->second, {}))
      digests_.insert(digest_of(path));
    return digests_.contains(digest_of(file));
  }

 private:
  static std::string digest_of(const fs::path& file) {
    return Digest().add(view_of(store_bytes(file))).hex();
  }

  std::map<uintmax_t, std::set<std::string>> unread_;  // the paths, by their files' sizes
  std::set<std::string> digests_;
};

// Backgrounds are read as `predict` reads its data: with the same channels, and without answers.
DataSettings background_settings(DataSettings config, const Corpus& corpus, const fs::path& path) {
  config.scores_only = true;
  config.test_data = path;
  config.predicts = KnownInput{corpus.channels, corpus.channel_names, 0, false, task_of("")};
  config.task = unanswered_task();
  config.future_data.clear();
  config.data_dir.clear();
  config.exclude.clear();
  config.label_pattern.clear();
  config.group_pattern.clear();
  return config;
}

Series mixed_to_mono(const Series& sound) {
  Series mono;
  mono.channels = 1;
  mono.length = sound.length;
  mono.values.resize(sound.length);
  for (size_t i = 0; i < sound.values.size(); ++i)
    mono.values[i % sound.length] += sound.values[i] / static_cast<float>(sound.channels);
  return mono;
}

class BackgroundReader {
 public:
  BackgroundReader(const DataSettings& config, const Corpus& corpus, const Pieces& pieces,
                   const Setting& path)
      : config_(background_settings(config, corpus, path.text)),
        corpus_(corpus),
        path_(path),
        held_out_(corpus, pieces) {}

  Backgrounds read() {
    if (corpus_.has_clips) {
      read_sounds();
    } else {
      read_series();
    }
    if (found_.recordings.empty()) {
      path_.reject(
          "the validation or test split has a part of every file here; give other recordings");
    }
    if (!left_out_.empty()) {
      logger().info("augment  leaves out {} that validation or the test has, such as {}",
                    counted(std::ssize(left_out_), "background"), *left_out_.begin());
    }
    return std::move(found_);
  }

 private:
  bool may_use(const fs::path& file, const std::string& name) {
    if (held_out_.contains(file)) left_out_.insert(name);
    return !left_out_.contains(name);
  }

  void add(Series recording, const std::string& name) {
    Digest digest;
    digest.add(std::to_string(recording.channels)).add_array<float>(recording.values);
    found_.sources.push_back({name, digest.hex()});
    found_.recordings.push_back(std::move(recording));
  }

  void read_sounds() {
    Notes notes;
    std::vector<DataFile> files = list_data(path_.text, "training.augment_config", config_, notes);
    std::erase_if(files, [](const DataFile& file) { return file.format != Format::sound; });
    if (files.empty()) path_.reject(path_.text + " holds no sound file; give WAV or FLAC files");
    for (const DataFile& file : files) {
      if (!may_use(file.path, file.name)) continue;
      Series sound = read_sound(file.path, file.name, config_.sampling_rate).series;
      add(config_.mono ? mixed_to_mono(sound) : std::move(sound), file.name);
    }
  }

  void read_series() {
    Fitted known;
    known.roles = corpus_.roles;
    known.channel_names = corpus_.channel_names;
    const Corpus own = read_corpus(config_, known);
    if (own.channels != corpus_.channels || !own.fixed_shape.empty()) {
      path_.reject(fmt::format("{} must hold series of {}, as the data does; give such recordings",
                               own.sources.front(), counted(corpus_.channels, "channel")));
    }
    std::vector<bool> is_usable(own.sources.size());
    for (size_t i = 0; i < is_usable.size(); ++i)
      is_usable[i] = may_use(own.paths[i], own.sources[i]);
    for (const Recording& recording : own.recordings) {
      if (!is_usable[recording.source]) continue;
      Series series;
      series.channels = own.channels;
      series.length = recording.length;
      series.values.append(own.values_of(recording));
      add(std::move(series), own.name_of(recording));
    }
  }

  DataSettings config_;
  const Corpus& corpus_;
  const Setting& path_;
  HeldOutFiles held_out_;
  std::set<std::string> left_out_;
  Backgrounds found_;
};

}  // namespace

Backgrounds read_backgrounds(const DataSettings& config, const Corpus& corpus,
                             const Pieces& pieces) {
  if (!config.augmenters) return {};
  const std::vector<Setting>& all = config.augmenters->items;
  const auto augmenter = std::ranges::find(all, "Background", &Setting::key);
  if (augmenter == all.end()) return {};
  const Setting* path = augmenter->find("path");
  if (path == nullptr)
    augmenter->reject("needs the recordings to mix in; write {path: FOLDER or FILE}");
  if (std::error_code unreadable; !fs::exists(path->text, unreadable)) {
    path->reject(path->text +
                 " does not exist; a relative path starts from its YAML file's folder, or with "
                 "--set from the working directory");
  }
  return BackgroundReader(config, corpus, pieces, *path).read();
}

}  // namespace trainhost
