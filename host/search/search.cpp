#include <trainhost/search.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "config/programs.hpp"
#include "data/tasks/scores.hpp"
#include "device/discovery.hpp"
#include "device/ranks/agreement.hpp"
#include "outputs/report/facts.hpp"
#include "outputs/report/search_facts.hpp"
#include "search/record.hpp"
#include "search/round.hpp"
#include "search/winner.hpp"
#include "session/library_call.hpp"
#include "session/training.hpp"
#include "store/records.hpp"

namespace trainhost {
namespace {

constexpr int64_t kMostCandidates = 5000;
constexpr double kLongestSearch = 30 * 24 * 3600;
// Of the pace, for a chip's model to train on all the data.
constexpr double kShareOfLastTraining = 0.25;
constexpr double kMostForWinner = 0.6;  // of the time, whatever its run is expected to take
constexpr size_t kLinesOfLeaderboard = 5;
constexpr size_t kLinesOfResult = 10;

Options on_one_plugin(Options options) {
  if (options.backend == "auto") options.backend = kCpuBackend;
  return options;
}

// The device, with all its threads.
struct SearchDevice : Device {
  SearchDevice(const Config& config, const Options& options, const Ranks& ranks)
      : Device(load_plugin(find_plugin(options.backend, plugin_folders(options.plugin_folders))),
               ranks.local_rank()) {
    set_options(config.plugin_sections);
    configure(static_cast<int>(config.num_threads.value_or(0)),
              static_cast<int>(ranks.core_sharers()));
  }
};

class Search {
 public:
  Search(const Brief& brief, const Options& options, const SearchOptions& asked, Ranks& ranks,
         Clock::time_point start, const Json& earlier)
      : brief_(brief),
        options_(options),
        asked_(asked),
        ranks_(ranks),
        start_(start),
        earlier_seconds_(earlier.is_null() ? 0 : number_in(earlier.at("spent"))),
        pace_(earlier.is_null() ? asked.seconds : number_in(earlier.at("pace"))),
        device_(brief.config, options, ranks),
        workers_(device_),
        worker_device_(workers_.are_copies()
                           ? std::make_unique<SearchDevice>(brief.config, options, ranks)
                           : nullptr),
        views_(load_views(brief, pace_)),
        standings_(brief, views_),
        tailor_(brief, worker_device_ ? *worker_device_ : device_, pace_),
        race_(standings_, tailor_, pace_, count_cores(),
              asked.candidates.value_or(kMostCandidates)) {
    if (worker_device_) worker_device_->configure(1);
    race_.require_some_fit();
  }

  // Rank 0 has claimed the folder. Returns the signal that has interrupted the search, or 0.
  int run(const RunFolder& folder, const Json& earlier) {
    const SearchRecord record(folder);
    if (!earlier.is_null() && ranks_.is_first()) record.restore(earlier, race_, standings_);
    announce();
    review();
    while (run_round(record)) continue;
    const int interrupt = ranks_.interrupt();
    if (!ranks_.is_first()) return interrupt;
    if (has_status_line()) set_status_line("");
    const Json json =
        search_json(standings_, choice_, clock(), interrupt == 0 ? "completed" : "interrupted");
    record.save(race_, standings_, clock(), json);
    if (interrupt != 0)
      logger().warn("interrupted {}; add --resume to go on",
                    choice_ ? "with the best model so far" : "before any model was scored");
    if (!choice_ && interrupt == 0) reject_all();
    if (!choice_) return interrupt;
    note_interrupt(0);
    const int later = finish(folder, *choice_, json);
    if (interrupt == 0 && later == 0) record.close();
    return std::max(interrupt, later);
  }

 private:
  int64_t count_cores() const {
    std::array cores{static_cast<double>(workers_.count())};
    ranks_.all_reduce(cores);
    return std::llround(cores[0]);
  }

  SearchClock clock() const {
    return {asked_.seconds, pace_, earlier_seconds_ + seconds_since(start_)};
  }

  void announce() const {
    const View& view = views_.front();
    const Dataset& dataset = *view.dataset;
    logger().info("search   {}, with {} to learn from, of {}", dataset.describe_answers(),
                  counted(std::ssize(dataset.original_training()), "sample"),
                  sdk::describe(dataset.sample_shape));
    logger().info("         {} for {}{}", view.ground.folds.describe(dataset),
                  format_duration(asked_.seconds),
                  standings_.candidates.empty()
                      ? ""
                      : ", of which " + format_duration(earlier_seconds_) + " are spent");
    if (brief_.is_for_chip())
      logger().info("         one model within {}", brief_.describe_limits());
    std::vector<std::string> kinds;
    kinds.reserve(views_.size());
    for (const View& each : views_)
      kinds.push_back(each.describe().empty() ? "the samples as they are" : each.describe());
    if (views_.size() > 1 || !view.describe().empty())
      logger().info("         on {}", fmt::join(kinds, "; "));
    if (view.keys.contains("dataset.split_type"))
      logger().warn(
          "classes have one file each, so the test is the end of the same recordings; "
          "new recordings may score lower, so add some");
    if (view.keys.contains(feature_key("data_proc_transforms")))
      logger().info("         the rows are taken for a recording; if they are not, set {}: []",
                    feature_key("data_proc_transforms"));
  }

  // Chooses from what is known now.
  void review() {
    const std::optional<Choice> before = std::exchange(choice_, standings_.choose());
    if (!choice_) return;
    const bool is_same = before && before->weights == choice_->weights;
    if (!is_same)
      winner_ = describe_winner(standings_, tailor_, *choice_, kShareOfLastTraining * pace_,
                                device_, workers_.count());
    reserve_ = std::min(winner_.seconds, kMostForWinner * asked_.seconds);
    const std::vector<size_t> ranking = standings_.ranking();
    const size_t leader = brief_.is_for_chip() ? choice_->weights.front().first : ranking.front();
    const Json json = search_json(standings_, choice_, clock(), "running");
    leaderboard_ =
        fmt::to_string(fmt::join(table_lines(leaderboard(json, kLinesOfLeaderboard)), "\n"));
    if (std::exchange(leader_, leader) == leader || has_status_line()) return;
    const std::string metric = json.at("metric");
    logger().info("{:>8} {} {}  {}", format_duration(clock().spent), metric,
                  format_metric(metric, standings_.candidates[leader].score),
                  text_in(json.at("candidates")[leader].at("model")));
  }

  // Throws Abandoned when it is time for the winner's run. Until there is a winner, it never is.
  void heartbeat() {
    const double spent = clock().spent;
    if (Clock::now() >= next_progress_) {
      next_progress_ = seconds_from_now(0.1);
      const double left = std::max(asked_.seconds - spent, 0.0);
      if (has_status_line())
        set_status_line(fmt::format("{}\n{} of {}, {}", leaderboard_, format_duration(spent),
                                    format_duration(asked_.seconds),
                                    counted(std::ssize(standings_.candidates), "candidate")));
      const Progress progress{std::min(spent / asked_.seconds, 1.0), 0, 0,
                              choice_ ? choice_->loss : NAN, left};
      if (asked_.run.on_progress && !asked_.run.on_progress(progress)) note_interrupt(SIGINT);
    }
    if (pending_interrupt() != 0 || (reserve_ && spent + *reserve_ >= asked_.seconds))
      throw Abandoned();
  }

  void take(const SearchRecord& record, const FoldTrial& trial, const Json& report) {
    // Another rank needs only the weights, which a student's teacher may have.
    if (!ranks_.is_first()) return standings_.keep_weights(trial, report);
    record.save_trial(trial, report);
    if (report.contains("error"))
      logger().debug("{}: {}", describe_member(standings_.candidates[trial.candidate].keys),
                     text_in(report.at("error")));
    if (standings_.take(trial, report)) review();
  }

  // Empty once the search is over.
  std::vector<FoldTrial> plan_round(const SearchRecord& record) try {
    std::vector<FoldTrial> trials = race_.next_round([&] { heartbeat(); });
    record.save(race_, standings_, clock(), search_json(standings_, choice_, clock(), "running"));
    return trials;
  } catch (const Abandoned&) {
    return {};
  }

  // Returns whether to go on.
  bool run_round(const SearchRecord& record) {
    const Round round =
        share_round({ranks_.is_first() ? plan_round(record) : std::vector<FoldTrial>(), reserve_},
                    standings_, ranks_);
    reserve_ = round.reserve;
    std::vector<size_t> own;
    for (size_t i = ranks_.rank().index; i < round.trials.size(); i += ranks_.rank().count)
      own.push_back(i);
    const auto job = [&](size_t index, const Workbench& bench) {
      const auto [candidate, fold] = round.trials[own[index]];
      return run_trial(bench, brief_, views_[standings_.candidates[candidate].view],
                       standings_.candidates[candidate], fold);
    };
    Json reports = Json::object();
    const auto on_end = [&](size_t index, Json report) {
      take(record, round.trials[own[index]], report);
      if (ranks_.are_several()) reports[std::to_string(own[index])] = std::move(report);
    };
    bool is_over = round.trials.empty();
    try {
      workers_.run(own.size(), job, on_end, [&] { heartbeat(); });
    } catch (const Abandoned&) {
      is_over = true;
    }
    for (const auto& [place, report] : exchange_reports(reports, ranks_))
      take(record, round.trials.at(place), report);
    if (ranks_.is_first()) {
      record.remove_trials(standings_.forget_the_weak());
      review();
    }
    return !ranks_.any(is_over);
  }

  [[noreturn]] void reject_all() const {
    const auto& all = standings_.candidates;
    const auto failed = std::ranges::find(all, Candidate::Status::failed, &Candidate::status);
    if (failed != all.end())
      reject("no model could be trained; {}: {}", describe_member(failed->keys), failed->reason);
    if (!all.empty())
      fail(ExitCode::refused, "no model links within {}; allow more", brief_.describe_limits());
    reject(
        "{}: no model suits this data and these keys; --set train_logging.verbosity=debug says why",
        brief_.config.file.string());
  }

  // The test split is first looked at here.
  int finish(const RunFolder& folder, const Choice& choice, const Json& json) {
    logger().info("");
    for (const std::string& line : table_lines(leaderboard(json, kLinesOfResult)))
      logger().info("{}", line);
    logger().info("{}\n", describe_search(json));
    View& view = views_[choice.view];
    Handover handover{folder, std::move(view.members), json.at("winner")};
    handover.search["metric"] = json.at("metric");
    handover.search["spent_seconds"] = json.at("seconds");
    std::error_code absent;
    const std::vector<std::filesystem::path> kept = folder.search_files();
    for (const std::filesystem::path& file : folder.files()) {
      if (std::ranges::count(kept, file) == 0) std::filesystem::remove(file, absent);
    }
    DataCache cache;
    cache.pin(view.dataset);
    BackendChooser chooser;
    Timeline timeline(false);
    Config config = brief_.config_with(winner_.keys);
    const Clock::time_point start = Clock::now();
    const RunResult result = run_training(std::move(config), options_, asked_.run, cache, chooser,
                                          Ranks::alone(), timeline, nullptr, &handover);
    logger().debug("the winner's run took {:.2f} s, and {:.2f} s were kept for it",
                   seconds_since(start), winner_.seconds);
    if (const std::string verdict = text_in(field(json, "/winner/verdict")); !verdict.empty())
      logger().warn("{}", verdict);
    if (const double spent = clock().spent; spent > (1.1 * asked_.seconds) + 0.5)
      logger().warn(
          "this took {}, since reading the data and training one model need more than the time "
          "that was given",
          format_duration(spent));
    return result.interrupt;
  }

  const Brief& brief_;
  const Options& options_;
  const SearchOptions& asked_;
  Ranks& ranks_;
  Clock::time_point start_;
  double earlier_seconds_;
  double pace_;
  SearchDevice device_;
  Workers workers_;
  std::unique_ptr<SearchDevice> worker_device_;  // for estimates of one core's time
  std::deque<View> views_;
  Standings standings_;
  Tailor tailor_;
  Race race_;
  std::optional<Choice> choice_;
  Winner winner_;
  std::optional<double> reserve_;  // seconds for its run
  std::optional<size_t> leader_;
  std::string leaderboard_;
  Clock::time_point next_progress_;
};

// Whether there is nothing left to do. Rejects a folder that holds something else.
bool has_ended(const RunDestination& destination) {
  const RunFolder& folder = destination.folder();
  if (!destination.resumes() || is_present(folder.search_state())) return false;
  const Json json = read_json_file(folder.search());
  if (json.is_null() &&
      (is_present(folder.config()) || is_present(folder.sweep()) || is_present(folder.folds())))
    reject("{}: holds a run, and no search; choose another --output", folder.path.string());
  if (field(json, "/status") == "running") return false;
  if (!json.is_null())
    logger().info("{} is finished: {}", folder.path.string(), describe_search(json));
  return !json.is_null();
}

RunResult search_with(const Brief& brief, const Options& options, const SearchOptions& asked,
                      Ranks& ranks, Clock::time_point start) {
  const Config& config = brief.config;
  set_verbosity(config.verbosity);
  require_consent(config, options.allows_programs);
  ranks.set_timeout(config.rank_timeout > 0 ? config.rank_timeout + asked.seconds : 0);
  require_same_config(config, ranks);
  std::optional<RunDestination> destination;
  if (ranks.is_first())
    destination.emplace(config.projects_path, config.run_name, config, "auto", asked.run.output,
                        asked.run.if_taken);
  if (ranks.any(destination && has_ended(*destination)))
    return {destination ? destination->folder().path : ""};
  const Json earlier = SearchRecord::read_state(
      destination && destination->resumes() ? destination->folder() : RunFolder(), brief, ranks);
  Search search(brief, options, asked, ranks, start, earlier);
  if (asked.run.catches_signals) catch_interrupts();
  const RunFolder folder = destination ? destination->claim() : RunFolder();
  if (destination) log_to_file(folder.log());
  return {folder.path, search.run(folder, earlier)};
}

}  // namespace

RunResult search(const ConfigSource& config, const std::optional<Data>& data,
                 const Options& options, const SearchOptions& asked) {
  const Clock::time_point start = Clock::now();
  return library_call(options, [&] {
    const bool is_in_files = (!data || std::holds_alternative<std::filesystem::path>(*data)) &&
                             !std::holds_alternative<Yaml>(config);
    return with_ranks(asked.run, is_in_files, [&](Ranks& ranks) {
      if (std::isnan(asked.seconds) || asked.seconds <= 0 || asked.seconds > kLongestSearch)
        reject("the time must be more than 0, and at most 30 days");
      if (asked.candidates.value_or(1) < 1 || asked.candidates > kMostCandidates)
        reject("give 1 to {} candidates", kMostCandidates);
      return search_with(Brief(config, data, asked), on_one_plugin(options), asked, ranks, start);
    });
  });
}

}  // namespace trainhost
