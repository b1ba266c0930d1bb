// Several labels for one sample. While the files are read, each different set of labels is one
// class, whose name is a cell of tags. The sets become a 0 or 1 for each label once all are known.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/corpus.hpp"
#include "data/table_values.hpp"

namespace trainhost {

// The labels in "a;b", "a|b", "a, b" or a list such as "['a', 'b']", after label_map.
std::vector<std::string> tags_in(std::string_view cell, const DataSettings& config);
// A cell in which tags_in finds these, whatever characters they have.
std::string cell_of_tags(const std::vector<std::string>& tags);

// Fills the classes and labels of `values`, from one column of tags or from a column of 0 and 1 for
// each of `names`.
void take_label_sets(const Table& table, std::span<const size_t> columns,
                     std::span<const std::string> names, const DataSettings& config,
                     TableValues& values);

// Replaces each of the corpus's targets, which is a place among `cells`, by a 0 or 1 for each
// label. The labels are `known`, or without any the tags of the training data.
void expand_label_sets(std::span<const std::string> cells, std::vector<std::string> known,
                       const DataSettings& config, Corpus& corpus);

// For a plain classification: warns if a class looks like several of the others.
void warn_of_tags(std::span<const std::string> classes);

}  // namespace trainhost
