// Joins files of any format into one corpus, and checks that they agree.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/corpus.hpp"
#include "data/scaling.hpp"
#include "formats/series.hpp"

namespace trainhost {

class CorpusBuilder {
 public:
  // The scalings are a trained model's, or else empty.
  CorpusBuilder(const DataSettings& config, Notes& notes, const Scaling& inputs,
                const Scaling& targets)
      : config_(config), notes_(notes), trained_inputs_(inputs), trained_targets_(targets) {}

  // What is added comes from this file until the next call.
  void start_file(const DataFile& file);
  const DataFile& file() const { return file_; }
  void note(const std::string& text) { notes_.add(text, file_.name); }
  // From the first table's channels and targets, unless something has been added.
  void set_origins(std::span<const Store<double>> inputs, std::span<const Store<double>> targets);

  // Gives the labels of a multi-label classification, where each has a column, and returns their
  // names. Those that a trained model or an earlier file has given stay, if they are as many.
  const std::vector<std::string>& name_labels(std::vector<std::string> names);
  // A row a sample.
  void add_samples(Series rows);
  // A row a time step.
  void add_stretch(Series series);
  // Adds a sample with one label, one row of targets, or a label for each row.
  // It is a series unless it has a `shape`.
  void add_sample(Series sample, int64_t row = -1, const sdk::Shape& shape = {});

  // Named columns are put in the order of its names, which are the first file's unless it has some.
  Corpus& corpus() { return corpus_; }
  // Throws NotAClass where the labels within the files are quantities.
  void check_labels() const;
  // Numbers the classes as `labels` has them, or else in their own order.
  Corpus finish(const std::vector<std::string>& labels);

 private:
  void downsample(Series& series) const;
  void prepare(Series& series, const sdk::Shape& shape, bool has_row_targets);
  void match_spellings(std::vector<int64_t>& renumbered) const;
  void match_channels(Series& series);
  void shift_and_scale(Series& series) const;
  // Returns where they start.
  size_t add_facts(const Series& series);
  void match_targets(Series& series) const;
  // Rows [first, first + length), and the targets that are theirs.
  Recording& add(const Series& series, int64_t first, int64_t length, int64_t row, int64_t label);
  // The class number of each of the series' labels, or else of the file's one label.
  std::vector<int64_t> numbers_of(const Series& series);
  int64_t number_of(const std::string& label);
  // Makes the numbers of the series' labels its one target, for each row that has a label.
  static void take_as_targets(std::vector<int64_t>& numbers, Series& series);
  // Calls `visit` with each of the recording's class numbers, which it may change.
  void visit_classes(Recording& recording, const auto& visit);
  void finish_label_sets();
  std::vector<std::string> sorted_labels() const;

  const DataSettings& config_;
  Notes& notes_;
  const Scaling& trained_inputs_;
  const Scaling& trained_targets_;
  Corpus corpus_;
  DataFile file_;
  uint32_t file_group_ = 0;
  uint32_t series_ = 0;
  std::map<std::string, int64_t> numbers_;  // in the order met
  std::vector<std::string> label_columns_;
  bool has_class_folders_ = false;
};

}  // namespace trainhost
