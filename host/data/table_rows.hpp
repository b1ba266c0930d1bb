// From a table whose columns have their roles, to samples or to unbroken stretches of a series.
#pragma once

#include "data/corpus_builder.hpp"
#include "formats/table.hpp"

namespace trainhost {

struct TableForm {
  bool has_label = false;  // a column holds each row's class
  bool rows_are_samples = false;
};

// The builder has started the table's file, and its corpus has the roles.
void add_table(Table table, const TableForm& form, const DataSettings& config,
               CorpusBuilder& builder);

// "sin(day)" and so on, for the channels that follow the columns'.
std::vector<std::string> calendar_channels(const DataSettings& config);

}  // namespace trainhost
