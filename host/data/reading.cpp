#include "data/reading.hpp"

#include <algorithm>
#include <set>

#include "data/choices.hpp"
#include "data/layout.hpp"
#include "data/resampling.hpp"
#include "data/split_lists.hpp"
#include "failure.hpp"
#include "features/audio.hpp"
#include "features/image_chain.hpp"
#include "formats/csv.hpp"
#include "formats/labelled_series.hpp"
#include "formats/npy.hpp"
#include "formats/wav.hpp"
#include "parallel.hpp"
#include "text/text_file.hpp"

namespace trainhost {
namespace {

// Parsed side by side, and held twice until they have joined the corpus.
constexpr size_t kFilesAtOnce = 256;
constexpr uintmax_t kBytesAtOnce = 64U << 20U;

size_t files_at_once(std::span<const DataFile> files) {
  size_t count = 0;
  for (uintmax_t bytes = 0; count < std::min(files.size(), kFilesAtOnce) && bytes < kBytesAtOnce;
       ++count) {
    std::error_code unknown;  // reading it reports that
    const uintmax_t size = std::filesystem::file_size(files[count].path, unknown);
    if (!unknown) bytes += size;
  }
  return count;
}

struct Content {
  std::vector<Series> series;
  int64_t rate = 0;  // of a sound
};

Content parse_file(const DataFile& file, const Config& config) {
  const bool has_label =
      !file.label && !config.predicts &&
      (config.task == Task::classification ||
       (config.task == Task::anomaly_detection && is_given(config.label_column)));
  Content content;
  switch (file.format) {
    case Format::table:
      content.series.push_back(
          parse_csv(view_of(store_text_file(file.path)), file.name, config, has_label));
      break;
    case Format::npy:
      content.series.push_back(
          npy_series({store_bytes(file.path), file.name}, file.name, config, has_label));
      break;
    case Format::ts:
      return {parse_ts(read_text_file(file.path), file.name, config)};
    case Format::ucr:
      return {parse_ucr(read_text_file(file.path), file.name, config)};
    case Format::wav: {
      Sound sound = parse_wav(read_bytes(file.path), file.name);
      // At 1, the config says nothing of the rate.
      if (config.resampling != "plain" && config.sampling_rate != 1) {
        resample(sound.series, static_cast<double>(sound.rate) / config.sampling_rate, file.name);
        sound.rate = 0;
      }
      content.series.push_back(std::move(sound.series));
      content.rate = sound.rate;
      break;
    }
    case Format::pickle:
      reject(
          "{}: a pickle can run any code, so it is not read; if you trust it, convert it with "
          "pandas.read_pickle(file).to_csv(\"data.csv\", index=False)",
          file.name);
    default:
      break;
  }
  return content;
}

void add_content(const DataFile& file, Content content, const Config& config,
                 CorpusBuilder& builder) {
  builder.start_file(file);
  if (file.format == Format::npz) read_npz(file, config, builder);
  if (file.format == Format::idx) read_idx(file, config, builder);
  int64_t row = 0;
  for (Series& series : content.series) {
    if (file.format == Format::table || file.format == Format::npy) {
      builder.add_rows(std::move(series));
    } else {
      builder.add_sample(std::move(series), file.format == Format::wav ? -1 : row++);
    }
  }
}

void read_files(std::span<const DataFile> files, const Config& config, CorpusBuilder& builder) {
  const auto is_image = [](const DataFile& file) { return file.format == Format::image; };
  const auto is_clip = [](const DataFile& file) { return file.format == Format::wav; };
  if (const auto image = std::ranges::find_if(files, is_image); image != files.end()) {
    if (const auto other = std::ranges::find_if_not(files, is_image); other != files.end()) {
      reject("{}: is no image, but {} is one; move one kind away", other->name, image->name);
    }
    read_images(files, config, builder);
    return;
  }
  if (wants_audio_features(config)) {
    if (const auto other = std::ranges::find_if_not(files, is_clip); other != files.end()) {
      reject("{}: audio features need .wav files; convert it, or move it away", other->name);
    }
    read_clips(files, config, builder);
    return;
  }
  int64_t rate = 0;
  while (!files.empty()) {
    std::vector<Content> contents(files_at_once(files));
    parallel_for(contents.size(), config.num_threads,
                 [&](size_t i) { contents[i] = parse_file(files[i], config); });
    for (size_t i = 0; i < contents.size(); ++i) {
      if (rate == 0) rate = contents[i].rate;
      if (contents[i].rate != 0 && contents[i].rate != rate) {
        reject(
            "{}: has {} samples a second, but earlier files have {}; set {} to the rate that you "
            "want, and resampling to filtered",
            files[i].name, contents[i].rate, rate, feature_key("sampling_rate"));
      }
      add_content(files[i], std::move(contents[i]), config, builder);
    }
    files = files.subspan(contents.size());
  }
}

void add_test_data(const Config& config, Notes& notes, std::vector<DataFile>& files) {
  std::erase_if(files, [&](const DataFile& file) {
    if (file.place == Place::test) notes.add("left out for testing.test_data", file.name);
    return file.place == Place::test;
  });
  std::vector<DataFile> more = list_data(config.test_data, "testing.test_data", config, notes);
  const bool has_own_test =
      !config.predicts && std::ranges::count(more, Place::test, &DataFile::place) > 0;
  for (DataFile& file : more) {
    if (has_own_test && file.place != Place::test) {
      notes.add(config.scores_only
                    ? "left out, since the data has a test split of its own"
                    : "left out of testing.test_data, which has a test split of its own",
                file.name);
      continue;
    }
    file.place = Place::test;
    files.push_back(std::move(file));
  }
}

// Equal rows do not give a table away, as equal recordings do, since rows repeat by chance.
void note_reused_tables(std::span<const DataFile> files, Notes& notes) {
  std::set<std::filesystem::path> held_out;
  for (const DataFile& file : files) {
    if (is_held_out(file.place)) held_out.insert(std::filesystem::canonical(file.path));
  }
  for (const DataFile& file : files) {
    if (is_held_out(file.place) || !held_out.contains(std::filesystem::canonical(file.path)))
      continue;
    notes.add("is both trained on and scored, which flatters the score", file.name);
  }
}

}  // namespace

Corpus read_corpus(Config& config, const Fitted& trained) {
  Notes notes;
  std::vector<DataFile> files;
  if (!config.scores_only)
    files = list_data(config.input_data_path, "dataset.input_data_path", config, notes);
  if (!config.test_data.empty()) add_test_data(config, notes, files);
  choose_sampling_rate(config, files);
  CorpusBuilder builder(config, notes);
  builder.corpus().channel_names = trained.channel_names;
  builder.corpus().target_names = trained.target_names;
  read_files(files, config, builder);
  builder.check_labels();
  if (builder.corpus().is_table) note_reused_tables(files, notes);
  notes.warn();

  if (!config.scores_only) apply_index_files(config, builder.corpus().recordings);
  if (has_image_transforms(config) && !builder.corpus().has_pixels) {
    config.reject(feature_key("feat_ext_transform"),
                  "the image transforms need PNG, JPEG, BMP or IDX files; remove them");
  }
  return builder.finish(trained.labels);
}

}  // namespace trainhost
