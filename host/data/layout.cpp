#include "data/layout.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "base/cache.hpp"
#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/url.hpp"
#include "data/download.hpp"
#include "data/file_labels.hpp"
#include "data/memory.hpp"
#include "data/split_lists.hpp"
#include "formats/archive.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormats = "table, array, sound or image";
constexpr int kDeepestFolder = 32;

// What file managers, archivers and office programs leave behind, and what describes the data.
bool is_litter(const fs::path& path) {
  const std::string name = lowercase(path.filename().string());
  const std::string stem = lowercase(path.stem().string());
  const bool describes = stem == "readme" || stem == "license" || name.ends_with(".md") ||
                         name == "info.labels" || is_split_list(path);
  return name.starts_with('.') || name.starts_with("~$") || name == "__macosx" ||
         name == "thumbs.db" || name == "desktop.ini" || (describes && !fs::is_directory(path));
}

// A logger's own ending says nothing of its files. Code, settings and pages are no data.
bool may_be_a_log(const fs::path& file) {
  const std::string ending = lowercase(file.extension().string());
  if (std::ranges::count(std::array{".json", ".yaml", ".yml", ".xml", ".html", ".py", ".m", ".ini",
                                    ".pdf", ".names", ".cfg", ".toml", ".sh", ".ipynb"},
                         ending) > 0)
    return false;
  std::string start(1024, ' ');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with("\xFF\xFE") || start.find('\0') == std::string::npos;
}

// People keep notes and second copies in these, beside the data itself.
bool is_often_aside(const DataFile& file) {
  return file.format >= Format::parquet && file.format <= Format::acquisition;
}

fs::path unpacked(const fs::path& archive) {
  Digest content;
  content.add(archive.filename().string());  // which names the entry of a compressed file
  std::ifstream in(archive, std::ios::binary);
  std::array<char, 65536> chunk;
  while (in.read(chunk.data(), chunk.size()).gcount() > 0) {
    content.add({chunk.data(), static_cast<size_t>(in.gcount())});
  }
  fs::path folder = cache_folder("archives") / content.hex();
  remove_abandoned(folder.parent_path());
  if (fs::exists(folder)) return folder;
  logger().info("unpack   {} into {}", archive.string(), folder.string());
  create_whole(folder, [&](const fs::path& partial) {
    fs::create_directory(partial);
    extract_archive(archive, partial);
  });
  return folder;
}

class Lister {
 public:
  // `shown` is what messages call `top`.
  Lister(fs::path top, fs::path shown, const DataSettings& config, Notes& notes)
      : top_(std::move(top)), shown_(std::move(shown)), config_(config), notes_(notes) {}

  // `is_test` is for separate test data, which may lack a data_dir.
  std::vector<DataFile> list(bool is_test) {
    fs::path root = top_;
    for (int depth = 0; depth < kDeepestFolder && data_folder(root) == root; ++depth) {
      const std::vector<fs::path> entries = sorted_entries(root);
      if (entries.size() != 1 || !fs::is_directory(entries[0]) || !is_wrapper(entries[0])) break;
      root = entries[0];
    }
    const fs::path folder = data_folder(root);
    if (!config_.data_dir.empty() && folder == root && !is_test) {
      config_.reject("dataset.data_dir", fmt::format("{} has no folder {}; correct or remove this",
                                                     name_of(root), quote(config_.data_dir)));
    }
    takes_logs_ = !holds_known_format(folder, 0);
    add_splits(folder);
    if (files_.empty()) reject("{}: holds no {} file", name_of(folder), kFormats);
    if (!is_test || (!config_.predicts && has_test_list(root)))
      apply_split_lists(root, folder, files_);
    return std::move(files_);
  }

 private:
  std::string name_of(const fs::path& path) const {
    return (path == top_ ? shown_ : shown_ / path.lexically_relative(top_)).string();
  }

  // A pattern may start at any folder of the path.
  bool is_excluded(const fs::path& path) const {
    const std::string inner =
        config_.exclude.empty() ? "" : "/" + path.lexically_relative(top_).generic_string();
    return std::ranges::any_of(config_.exclude, [&](const std::string& pattern) {
      const std::string whole = "*/" + pattern;
      return fnmatch(whole.c_str(), inner.c_str(), 0) == 0 ||
             (fs::is_directory(path) && fnmatch(whole.c_str(), (inner + "/").c_str(), 0) == 0);
    });
  }

  std::vector<fs::path> sorted_entries(const fs::path& folder) const {
    std::vector<fs::path> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (!is_litter(entry.path()) && !is_excluded(entry.path())) entries.push_back(entry.path());
    }
    std::ranges::sort(entries, {},
                      [](const fs::path& path) -> const std::string& { return path.native(); });
    return entries;
  }

  bool holds_known_format(const fs::path& path, int depth) const {
    if (!fs::is_directory(path)) return format_of(path, config_) != Format::unknown;
    return depth <= kDeepestFolder &&
           std::ranges::any_of(sorted_entries(path), [&](const fs::path& entry) {
             return holds_known_format(entry, depth + 1);
           });
  }

  // ModelZoo's folder of lists, and not a class of that name.
  bool is_annotations(const fs::path& folder) const {
    if (lowercase(folder.filename().string()) != "annotations" || !fs::is_directory(folder))
      return false;
    return !config_.infers() || config_.dialect.skips_annotations ||
           !holds_known_format(folder, 0) ||
           std::ranges::any_of(fs::directory_iterator(folder), is_split_list,
                               &fs::directory_entry::path);
  }

  bool has_classes() const {
    return !config_.predicts && !is_given(config_.label_column) && config_.label_pattern.empty() &&
           config_.task.reads_labels();
  }

  // Rather than the only class.
  bool is_wrapper(const fs::path& folder) const {
    return !has_classes() ||
           std::ranges::any_of(sorted_entries(folder), [&](const fs::path& entry) {
             return fs::is_directory(entry) || holds_labels(entry);
           });
  }

  bool holds_labels(const fs::path& file) const {
    const Format format = format_of(file, config_);
    return format == Format::ts || format == Format::ucr || format == Format::npz ||
           format == Format::idx ||
           (format <= Format::arff && place_by_name(file) != Place::open) ||
           format == Format::parquet;
  }

  fs::path data_folder(const fs::path& root) const {
    if (!config_.data_dir.empty()) {
      return fs::is_directory(root / config_.data_dir) ? root / config_.data_dir : root;
    }
    const std::vector<fs::path> entries = sorted_entries(root);
    for (const char* name : {has_classes() ? "classes" : "files", "files", "classes"}) {
      for (const fs::path& entry : entries) {
        if (lowercase(entry.filename().string()) != name || !fs::is_directory(entry)) continue;
        const auto is_other_data = [&](const fs::path& other) {
          return other != entry && lowercase(other.filename().string()) != "annotations" &&
                 (config_.predicts || fs::is_directory(other)) && holds_known_format(other, 0);
        };
        // Beside other data, it is one more folder of files, or one more class.
        const bool may_be_plain = config_.predicts || (has_classes() && subfolders(entry).empty());
        if (!may_be_plain || std::ranges::none_of(entries, is_other_data)) return entry;
      }
    }
    return root;
  }

  std::vector<fs::path> subfolders(const fs::path& folder) const {
    std::vector<fs::path> entries = sorted_entries(folder);
    std::erase_if(entries, [&](const fs::path& entry) {
      return !fs::is_directory(entry) || is_annotations(entry);
    });
    return entries;
  }

  void skip_loose_files(const fs::path& folder, const char* note) {
    for (const fs::path& entry : sorted_entries(folder)) {
      if (!fs::is_directory(entry) && format_of(entry, config_) != Format::unknown)
        notes_.add(note, name_of(entry));
    }
  }

  void add_splits(const fs::path& folder) {
    const std::vector<fs::path> folders = subfolders(folder);
    const auto place_of = [](const fs::path& path) {
      return place_called(path.filename().string());
    };
    const auto training = std::ranges::find(folders, Place::training, place_of);
    // Beside other folders, one called train may be a class.
    if (training == folders.end() || (std::ranges::count(folders, Place::open, place_of) > 0 &&
                                      (std::ranges::none_of(folders, is_held_out, place_of) ||
                                       (has_classes() && subfolders(*training).empty())))) {
      add_split(folder, Place::open);
      return;
    }
    skip_loose_files(folder, "skipped, being in no split's folder");
    for (const fs::path& each : folders) {
      if (place_of(each) == Place::open) {
        notes_.add("skipped, being no split's folder", name_of(each));
      } else {
        add_split(data_folder(each), place_of(each));
      }
    }
  }

  void add_split(const fs::path& folder, Place place) {
    const std::vector<fs::path> folders = subfolders(folder);
    if (!has_classes() || folders.empty()) {
      add_unlabelled(folder, place);
      return;
    }
    skip_loose_files(folder, "skipped, being in no class's folder");
    for (const fs::path& each : folders) {
      if (each.filename() == "_background_noise_") {
        notes_.add("skipped, being no class", name_of(each));
        continue;
      }
      const size_t before = files_.size();
      add_files(each, decode_name(each.filename().string()), place, 0);
      if (files_.size() == before) {
        reject("{}: this class has no {} file; add some, or move the folder away", name_of(each),
               kFormats);
      }
    }
  }

  void add_unlabelled(const fs::path& folder, Place place) {
    const size_t before = files_.size();
    add_files(folder, std::nullopt, place, 0);
    // The archives of series give each set in several formats.
    if (std::ranges::count(files_, Format::ts, &DataFile::format) > 0) {
      std::erase_if(files_, [&](const DataFile& file) {
        if (file.format != Format::ts) notes_.add("skipped for the .ts files", file.name);
        return file.format != Format::ts;
      });
    }
    const auto added = std::span(files_).subspan(std::min(before, files_.size()));
    const auto named = [](const DataFile& file) { return place_by_name(file.path); };
    if (place == Place::open && std::ranges::count(added, Place::training, named) > 0) {
      for (DataFile& file : added) file.place = named(file);
    }
    if (!has_classes() || (config_.infers() && (added.size() > 1 || place != Place::open) &&
                           label_as_exported(added)))
      return;
    if (config_.task.classifies() && added.size() > 1 &&
        !std::ranges::all_of(added,
                             [&](const DataFile& file) { return holds_labels(file.path); })) {
      reject(
          "{}: no class folders here; put each class's files in a subfolder named after it, or set "
          "dataset.label_pattern, or for tables dataset.label_column",
          name_of(folder));
    }
  }

  void add_files(const fs::path& folder, const std::optional<std::string>& label, Place place,
                 int depth, bool is_below_data = false) {
    if (depth > kDeepestFolder)
      reject("{}: folders nest too deep; is a link leading back up?", name_of(folder));
    std::vector<DataFile> entries;
    for (const fs::path& entry : sorted_entries(folder)) {
      Format format = fs::is_directory(entry) ? Format::unknown : format_of(entry, config_);
      if (takes_logs_ && fs::is_regular_file(entry) && may_be_a_log(entry)) format = Format::table;
      entries.push_back(
          {entry, name_of(entry), format, label, place, entry.lexically_relative(top_)});
    }
    const auto is_data = [](const DataFile& file) { return file.format != Format::unknown; };
    const bool has_data = std::ranges::any_of(entries, is_data);
    std::set<fs::path> stems;
    for (const DataFile& file : entries) {
      if (is_data(file) && !is_often_aside(file)) stems.insert(file.path.stem());
    }
    for (DataFile& file : entries) {
      const bool is_beside = is_often_aside(file) && !stems.empty();
      if (fs::is_directory(file.path)) {
        add_files(file.path, label, place, depth + 1, is_below_data || has_data);
      } else if (!is_data(file) || (is_beside && !config_.infers())) {
        notes_.add("skipped, being no format of data", file.name);
      } else if (is_beside && stems.contains(file.path.stem())) {
        notes_.add("skipped for the file of the same name in another format", file.name);
      } else if (file.format != Format::idx_labels) {
        file.is_aside = is_below_data || is_beside;
        files_.push_back(std::move(file));
      }
    }
  }

  fs::path top_;
  fs::path shown_;
  const DataSettings& config_;
  Notes& notes_;
  std::vector<DataFile> files_;
  bool takes_logs_ = false;  // text files of any ending, where none is of a known format
};

}  // namespace

std::vector<DataFile> list_data(const fs::path& path, const std::string& key,
                                const DataSettings& config, Notes& notes) try {
  if (path == kInMemory && config.memory == nullptr)
    config.reject(key, "this run's data was given as arrays; give them again, or set a path here");
  if (path == kInMemory) return {{path, kMemoryName, Format::memory}};
  const bool is_remote = is_url(path.string());
  const fs::path local = is_remote ? downloaded(path.string(), key) : path;
  const std::string shown = is_remote ? public_url(path.string()) : path.string();
  if (!fs::exists(local)) {
    config.reject(key, fmt::format("{} does not exist; a relative path starts from the config "
                                   "file's folder, or with --set from the working directory",
                                   local.string()));
  }
  const bool is_test = key == "testing.test_data";
  if (fs::is_directory(local)) return Lister(local, local, config, notes).list(is_test);
  const Format format = format_of(local, config);
  if (format == Format::idx_labels) config.reject(key, "give the file of images, or its folder");
  if (format == Format::unknown && is_archive(local))
    return Lister(unpacked(local), shown, config, notes).list(is_test);
  if (format != Format::unknown || may_be_a_log(local)) {
    const fs::path inner = local.parent_path().filename() / local.filename();
    return {
        {local, shown, format == Format::unknown ? Format::table : format, {}, Place::open, inner}};
  }
  config.reject(key, fmt::format("{} is no folder, no zip or tar archive, and no {} file; convert "
                                 "it, or give it the ending of its format",
                                 shown, kFormats));
} catch (const fs::filesystem_error& error) {
  reject("{}: cannot be read: {}", (error.path1().empty() ? path : error.path1()).string(),
         error.code().message());
}

}  // namespace trainhost
