#include "data/split_lists.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <sstream>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

// "instances_val_list.txt" is the validation split's.
Place place_of_list(const fs::path& file) {
  const std::string name = lowercase(file.filename().string());
  const std::string stem = name.substr(0, name.rfind("_list.txt"));
  return place_called(stem.substr(stem.rfind('_') + 1));
}

std::vector<fs::path> find_lists(const fs::path& root) {
  std::vector<fs::path> lists;
  const auto add = [&](const fs::path& file) {
    if (is_split_list(file) && place_of_list(file) != Place::open) lists.push_back(file);
  };
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    add(entry);
    if (lowercase(entry.path().filename().string()) != "annotations" || !entry.is_directory())
      continue;
    for (const fs::directory_entry& inner : fs::directory_iterator(entry)) add(inner);
  }
  std::ranges::sort(lists);
  return lists;
}

// Calls `take(text, where)` for each line that has any.
void for_each_line(const fs::path& file, const auto& take) {
  std::istringstream lines(read_text_file(file));
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (!trimmed(line).empty())
      take(std::string(trimmed(line)), fmt::format("{}:{}", file.string(), number));
  }
}

// With a list for training, what is in no list is left out; without one, it trains.
template <class Item>
void place_unlisted(std::span<Item> items, const char* what) {
  if (std::ranges::count(items, Place::training, &Item::place) == 0) return;
  const auto unlisted = std::ranges::count(items, Place::open, &Item::place);
  if (unlisted > 0)
    logger().warn("{} of the {} are in no split's list, and are left out", unlisted, what);
  for (Item& item : items) {
    if (item.place == Place::open) item.place = Place::left_out;
  }
}

}  // namespace

bool is_split_list(const fs::path& file) {
  const std::string name = lowercase(file.filename().string());
  return name.ends_with("_list.txt") && !name.starts_with('.');
}

bool has_test_list(const fs::path& root) {
  return std::ranges::count(find_lists(root), Place::test, place_of_list) > 0;
}

void apply_split_lists(const fs::path& root, const fs::path& folder, std::vector<DataFile>& files) {
  const std::vector<fs::path> lists = find_lists(root);
  if (lists.empty()) return;
  std::map<fs::path, size_t> by_path;
  for (size_t i = 0; i < files.size(); ++i) {
    by_path[files[i].path.lexically_normal()] = i;
    if (files[i].place == Place::training) files[i].place = Place::open;
  }
  std::vector<bool> listed(files.size());
  for (const fs::path& list : lists) {
    const Place place = place_of_list(list);
    for_each_line(list, [&](std::string line, const std::string& where) {
      if (line.size() > 2 && line.starts_with('"') && line.ends_with('"'))
        line = line.substr(1, line.size() - 2);
      std::ranges::replace(line, '\\', '/');
      auto found = by_path.find((folder / line).lexically_normal());
      if (found == by_path.end()) found = by_path.find((root / line).lexically_normal());
      if (found == by_path.end()) {
        reject("{}: {} is no data file in {}; correct or remove the line", where, quote(line),
               folder.string());
      }
      DataFile file = files[found->second];
      if (!listed[found->second]) {
        listed[found->second] = true;
        files[found->second].place = place;
      } else if (std::exchange(file.place, place) != place) {
        files.push_back(std::move(file));
      }
    });
  }
  place_unlisted(std::span(files), "files");
  std::erase_if(files, [](const DataFile& file) { return file.place == Place::left_out; });
  logger().info("split    by the lists in {}", lists.front().parent_path().string());
}

void apply_index_files(const DataSettings& config, std::span<Recording> recordings) {
  const std::array files{config.train_indices, config.validation_indices, config.test_indices};
  if (std::ranges::all_of(files, &fs::path::empty)) return;
  const auto held_out = std::ranges::stable_partition(
      recordings, [](const Recording& each) { return !is_held_out(each.place); });
  recordings = recordings.first(recordings.size() - held_out.size());
  if (recordings.empty()) return;
  for (Recording& recording : recordings) recording.place = Place::open;
  for (size_t split = 0; split < files.size(); ++split) {
    if (files[split].empty()) continue;
    const auto place = static_cast<Place>(split);
    for_each_line(files[split], [&](std::string line, const std::string& where) {
      std::ranges::replace_if(line, [](char c) { return c == ',' || c == ';' || c == '"'; }, ' ');
      std::istringstream words(line);
      for (std::string word; words >> word;) {
        const double index = parse_real(word).value_or(-1);
        if (index != std::floor(index) || index < 0 ||
            index >= static_cast<double>(recordings.size())) {
          reject("{}: expected a sample's number from 0 to {}, but found {}", where,
                 recordings.size() - 1, quote(word));
        }
        if (std::exchange(recordings[static_cast<size_t>(index)].place, place) != Place::open) {
          reject("{}: sample {} is listed twice; give it to one split", where, word);
        }
      }
    });
    if (std::ranges::count(recordings, place, &Recording::place) == 0) {
      reject("{}: lists no sample; fill it in, or remove its key", files[split].string());
    }
  }
  place_unlisted(recordings, "samples");
  if (config.test_data.empty() || config.test_indices.empty()) return;
  logger().warn("{}: its samples are left out for testing.test_data", config.test_indices.string());
  for (Recording& recording : recordings) {
    if (recording.place == Place::test) recording.place = Place::left_out;
  }
}

}  // namespace trainhost
