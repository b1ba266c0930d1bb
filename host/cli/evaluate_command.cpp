#include <cmath>

#include "cli/commands.hpp"
#include "failure.hpp"
#include "quantize/rewrite.hpp"
#include "run/format_version.hpp"
#include "run/inference.hpp"
#include "run/log.hpp"
#include "run/records.hpp"
#include "run/stored_run.hpp"
#include "text/url.hpp"
#include "train/announcements.hpp"

namespace trainhost {

int evaluate_command(const Arguments& arguments) {
  if (arguments.json) set_verbosity("quiet");
  StoredRun run(arguments.file, arguments.wants_float, arguments.overrides);
  const Dataset dataset = run.load(arguments.data, true);
  run.announce();
  const std::unique_ptr<Scorer> scorer = make_scorer(run.config, dataset, run.model.calibration);
  Inference(run.network, run.config, arguments.backend, arguments.plugin_folders)
      .score(dataset, dataset.test, *scorer);
  const Scores scores = scorer->scores();
  if (!std::isfinite(scores["loss"])) {
    reject("{}: gives NaN or infinite answers; `trainhost predict` names the sample",
           without_secrets(arguments.data));
  }
  Json json{{"format_version", kFormatVersion}, {"quantized", is_quantized(run.network.program)}};
  json.update(scores_json(scores, true));
  if (arguments.json) fmt::print("{}\n", json_text(json, 2));
  log_scores(fmt::format("test of epoch {}", run.model.epoch), task_name(run.config.task), json);
  return 0;
}

}  // namespace trainhost
