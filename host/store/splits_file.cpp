#include "store/splits_file.hpp"

#include <fmt/format.h>

#include <iterator>

#include "base/files.hpp"
#include "base/text.hpp"

namespace trainhost {

void save_splits(const RunFolder& folder, const Dataset& dataset) {
  const Provenance& provenance = dataset.provenance;
  const TimeForm form = dataset.roles.cadence.form;
  std::vector<std::string> names;
  names.reserve(dataset.sources.size());
  for (const SourceDigest& source : dataset.sources) names.push_back(csv_cell(source.name));
  Replacement replacement(folder.splits());
  std::string text = "file,first_row,last_row,split,series,group,first_time,last_time\n";
  for (const Placement& piece : provenance.placements) {
    fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{},{}\n", names[piece.source],
                   piece.first.row, piece.last.row, kSplitNames.at(piece.split),
                   csv_cell(provenance.texts[piece.key]), csv_cell(provenance.texts[piece.group]),
                   format_time(piece.first.time, form), format_time(piece.last.time, form));
    if (text.size() > 65536) replacement.file().append(std::exchange(text, ""));
  }
  replacement.file().append(text);
  replacement.commit(Durability::unsynced);
}

}  // namespace trainhost
