#include "session/start.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/installation.hpp"
#include "base/log.hpp"
#include "session/announcements.hpp"

namespace trainhost {
namespace {

void check_destination(const Config& config, const RunDestination& destination) {
  if (destination.resumes() && is_present(destination.folder().sweep()))
    reject("{}: holds a sweep; go on with `trainhost sweep --resume`",
           destination.folder().path.string());
  if (destination.resumes() && is_present(destination.folder().search_state()))
    reject("{}: holds a search that has not ended; go on with `trainhost auto --resume`",
           destination.folder().path.string());
  if (config.skip_train && destination.holds(weights_path(config.model_path))) {
    config.reject("testing.model_path",
                  "scoring would replace this run's records; choose another --output");
  }
  if (!config.init_from.empty() && destination.holds(weights_path(config.init_from)))
    config.reject("training.init_from",
                  "this run would replace those weights; choose another --output");
}

}  // namespace

RunDestination destination_of(const Config& config, const RunOptions& run) {
  return {config.projects_path,
          config.run_name,
          config,
          choose_model(config, installed_data("models")).name,
          run.output,
          run.if_taken};
}

Start::Start(const RunOptions& run, Config& config, Ranks& ranks) {
  if (ranks.is_first()) {
    destination_ = destination_of(config, run);
    is_finished = destination_->resumes() && !is_present(destination_->folder().search_state()) &&
                  log_if_finished(destination_->folder(), config);
    if (!is_finished) check_destination(config, *destination_);
    if (!is_finished && destination_->resumes())
      checkpoint = Checkpoint::find(destination_->folder());
  }
  is_finished = ranks.any(is_finished);
  if (is_finished) return;
  const RunFolder shared{ranks.broadcast(folder().path.string())};
  checkpoint = Checkpoint::share(std::move(checkpoint), shared, ranks);
  if (checkpoint) {
    resumed = shared;
    checkpoint->adapt(config);
  } else if (run.if_taken == IfTaken::resume) {
    logger().info("resume   there is no checkpoint yet, so the run starts");
  }
}

void resolve_run_folder(std::filesystem::path& config, RunOptions& run) {
  if (run.if_taken != IfTaken::resume) return;
  std::error_code unreadable;
  const bool is_folder = std::filesystem::is_directory(config, unreadable);
  RunFolder folder{is_folder ? config : config.parent_path()};
  if (folder.path.empty()) folder.path = ".";
  if (is_folder && !is_present(folder.config()))
    reject("{}: holds no run to resume; give the config, and the folder with --output",
           config.string());
  const bool is_run =
      is_folder || (config.filename() == folder.config().filename() && folder.holds_run());
  if (is_folder) config = folder.config();
  if (is_run && run.output.empty()) run.output = folder.path;
}

}  // namespace trainhost
