#include "data/reading.hpp"

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "data/choices.hpp"
#include "data/features/audio.hpp"
#include "data/features/image_chain.hpp"
#include "data/file_content.hpp"
#include "data/file_labels.hpp"
#include "data/layout.hpp"
#include "data/split_lists.hpp"
#include "data/table_rows.hpp"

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

// Reads files of rows, series and arrays, some at a time, and gives the first tables' columns their
// roles.
class FileReader {
 public:
  FileReader(DataSettings& config, Notes& notes, CorpusBuilder& builder)
      : config_(config), notes_(notes), builder_(builder), roles_(builder.corpus().roles) {}

  void read(std::span<const DataFile> files) {
    while (!files.empty()) {
      std::vector<FileContent> contents(files_at_once(files));
      std::vector<std::string> failures(contents.size());
      parallel_for(contents.size(), config_.num_threads, [&](size_t i) {
        try {
          contents[i] = read_file_content(files[i], config_);
        } catch (const Failure& failure) {
          if (!files[i].is_aside) throw;
          failures[i] = failure.what();
        }
      });
      if (roles_.columns.empty() && !config_.predicts) assign_roles(files, contents);
      for (size_t i = 0; i < contents.size(); ++i) {
        if (failures[i].empty()) {
          add(files[i], std::move(contents[i]));
        } else {
          pass_over(files[i], failures[i]);
        }
      }
      files = files.subspan(contents.size());
    }
  }

 private:
  TableForm form_of(const DataFile& file) const {
    if (config_.predicts) {
      const Task& task = config_.predicts->task;
      return {task.reads_labels() || task.has_label_targets(), config_.predicts->is_table};
    }
    if (config_.task.labels_steps()) return {true, false};
    const bool has_label = config_.task.predicts_labels() ||
                           (config_.task.reconstructs() && is_given(config_.label_column));
    return {has_label && !file.label, !is_framed(config_) && !file.label};
  }

  void assign_roles(std::span<const DataFile> files, std::span<FileContent> contents) {
    constexpr size_t kMostTables = 64;
    std::vector<size_t> order;
    for (size_t i = 0; i < contents.size(); ++i) {
      if (contents[i].table) order.push_back(i);
    }
    if (order.empty()) return;
    const auto rank = [&](size_t i) {
      return std::pair(files[i].is_aside, is_held_out(files[i].place));
    };
    std::ranges::stable_sort(order, {}, rank);
    const size_t first = order[0];
    std::erase_if(order, [&](size_t i) { return rank(i) != rank(first); });
    std::vector<Table*> tables;
    for (size_t i = 0; i < order.size(); i += 1 + (order.size() / kMostTables)) {
      if (std::optional<Table>& table = contents[order[i]].table) tables.push_back(&*table);
    }
    const TableForm form = form_of(files[first]);
    roles_ = find_roles(tables, config_, form.has_label, form.rows_are_samples);
    if (!form.has_label) return;
    // Known now, it saves reading the files again.
    const Column& labels = tables[0]->columns[roles_.answers[0]];
    if (labels.type == Column::Type::number &&
        std::ranges::any_of(labels.numbers, [](double label) { return label > std::floor(label); }))
      config_.choose("common.task_type", "regression");
  }

  // A damaged file of the data's own kind is no side file.
  void pass_over(const DataFile& file, const std::string& failure) {
    if (formats_.contains(file.format) && failure.find("has no rows") == std::string::npos)
      throw Failure(ExitCode::bad_input,
                    failure + "; if it is no data, list it in dataset.exclude");
    notes_.add("skipped, being no table of the data", file.name);
  }

  void add(const DataFile& file, FileContent content) {
    if (content.rate != 0 && rate_ != 0 && content.rate != rate_) {
      reject(
          "{}: has {} samples a second, but earlier files have {}; set {} to the rate that you "
          "want, and resampling to filtered",
          file.name, content.rate, rate_, feature_key("sampling_rate"));
    }
    if (content.rate != 0) rate_ = content.rate;
    if (!file.is_aside) formats_.insert(file.format);
    ArrayKind& arrays = builder_.corpus().arrays;
    if (file.format == Format::npy || file.format == Format::mat) arrays = ArrayKind::rows;
    if (!content.arrays.empty()) arrays = ArrayKind::samples;
    if (content.table) return add_rows(file, std::move(*content.table));
    if (file.format == Format::npz || !content.arrays.empty())
      return add_arrays(content.arrays, file, config_, builder_);
    builder_.start_file(file);
    if (file.format == Format::idx) read_idx(file, config_, builder_);
    int64_t row = 0;
    for (Series& series : content.samples)
      builder_.add_sample(std::move(series), file.format == Format::sound ? -1 : row++);
  }

  // As a competition's test file does.
  bool lacks_answers(const Table& table) const {
    DataSettings lenient = config_;
    lenient.scores_only = true;
    return table.has_names && roles_.has_names && !roles_.answers.empty() &&
           !match_columns(roles_, table, lenient, false)[roles_.answers[0]];
  }

  void add_rows(const DataFile& file, Table table) {
    if (config_.predicts && (roles_.columns.empty() || has_guessed_roles_)) {
      roles_ = roles_for_model(table, *config_.predicts, config_);
      has_guessed_roles_ = true;
    }
    if (file.is_aside && config_.infers() && !shares_columns(roles_, table))
      return notes_.add("skipped, having none of the data's columns", file.name);
    if (file.place == Place::test && config_.test_data.empty() && lacks_answers(table))
      return notes_.add("skipped, since it lacks what is predicted; `trainhost predict` takes it",
                        file.name);
    if (config_.predicts && !config_.future_data.empty()) {
      if (builder_.corpus().survey.files > 0)
        config_.reject("testing.future_data", "this goes with one file of data; give that alone");
      const std::filesystem::path& path = config_.future_data;
      const FileContent future =
          read_file_content({path, path.string(), format_of(path, config_)}, config_);
      if (!future.table) config_.reject("testing.future_data", "give a table, such as a CSV file");
      append_rows(table, *future.table);
    }
    builder_.start_file(file);
    const TableForm form = form_of(file);
    const bool takes_classes = config_.task.reads_labels();
    if (config_.predicts || !takes_classes || form.has_label != roles_.answers.empty())
      return add_table(std::move(table), form, config_, builder_);
    // Its classes are in a column and the training data's were in folders, or the other way round.
    Survey& survey = builder_.corpus().survey;
    Roles usual = std::exchange(
        roles_, find_roles(std::array{&table}, config_, form.has_label, form.rows_are_samples));
    std::vector<ColumnSurvey> surveyed = std::exchange(survey.columns, {});
    add_table(std::move(table), form, config_, builder_);
    roles_ = std::move(usual);
    survey.columns = std::move(surveyed);
  }

  DataSettings& config_;
  Notes& notes_;
  CorpusBuilder& builder_;
  Roles& roles_;
  bool has_guessed_roles_ = false;
  std::set<Format> formats_;
  double rate_ = 0;
};

void read_files(std::span<const DataFile> files, DataSettings& config, Notes& notes,
                CorpusBuilder& builder) {
  const auto is_image = [](const DataFile& file) { return file.format == Format::image; };
  const auto is_clip = [](const DataFile& file) { return file.format == Format::sound; };
  if (const auto image = std::ranges::find_if(files, is_image); image != files.end()) {
    if (const auto other = std::ranges::find_if_not(files, is_image); other != files.end()) {
      reject("{}: is no image, but {} is one; move one kind away", other->name, image->name);
    }
    read_images(files, config, builder);
    return;
  }
  if (wants_audio_features(config)) {
    if (const auto other = std::ranges::find_if_not(files, is_clip); other != files.end()) {
      reject("{}: audio features need sound files; convert it, or move it away", other->name);
    }
    read_clips(files, config, builder);
    return;
  }
  FileReader(config, notes, builder).read(files);
}

// Side tables, such as a list of the clips or the pictures, are no samples.
void drop_side_tables(std::vector<DataFile>& files, Notes& notes) {
  const auto is_medium = [](const DataFile& file) {
    return file.format == Format::image || file.format == Format::sound;
  };
  const bool has_media = std::ranges::any_of(
      files, [&](const DataFile& file) { return is_medium(file) && !file.is_aside; });
  std::erase_if(files, [&](const DataFile& file) {
    const bool is_other = file.is_aside && is_medium(file) != has_media;
    if (is_other)
      notes.add("skipped, being another kind of file than the data beside it", file.name);
    return is_other;
  });
}

void add_test_data(const DataSettings& config, Notes& notes, std::vector<DataFile>& files) {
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
    if (is_held_out(file.place)) held_out.insert(std::filesystem::weakly_canonical(file.path));
  }
  for (const DataFile& file : files) {
    if (is_held_out(file.place) || !held_out.contains(std::filesystem::weakly_canonical(file.path)))
      continue;
    notes.add("is both trained on and scored, which flatters the score", file.name);
  }
}

}  // namespace

Corpus read_corpus(DataSettings& config, const Fitted& trained) {
  Notes notes;
  std::vector<DataFile> files;
  if (!config.scores_only)
    files = list_data(config.input_data_path, "dataset.input_data_path", config, notes);
  if (!config.test_data.empty()) add_test_data(config, notes, files);
  drop_side_tables(files, notes);
  label_files(files, config, trained.labels);
  choose_sampling_rate(config, files);
  CorpusBuilder builder(config, notes, trained.input_scaling, trained.target_scaling);
  builder.corpus().roles = trained.roles;
  if (config.task.is_multilabel()) builder.corpus().labels = trained.labels;
  builder.corpus().channel_names = trained.channel_names;
  builder.corpus().target_names = trained.target_names;
  read_files(files, config, notes, builder);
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
