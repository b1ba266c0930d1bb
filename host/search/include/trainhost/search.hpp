// The search for the best model, for a program that links libtrainhost: `trainhost auto`.
#pragma once

#include <optional>
#include <string>
#include <trainhost/session.hpp>

namespace trainhost {

struct SearchOptions {
  RunOptions run{};
  std::string target{};  // the column to predict, unless the config or the data says
  double seconds = 30;   // for all of the call, across resumes
  // Ends the search once so many candidates have been judged. It then repeats exactly.
  std::optional<int64_t> candidates{};
};

// Searches, and leaves the winner in an ordinary run folder, with search.json added. `config` names
// no model, and may be the path of the data itself. `data` is as for Session. After an interrupt,
// the folder has the best model so far. Throws trainhost::Failure.
RunResult search(const ConfigSource& config, const std::optional<Data>& data,
                 const Options& options, const SearchOptions& asked);

}  // namespace trainhost
