// One model of a search, and what is known of it so far.
#pragma once

#include <map>
#include <set>

#include "outputs/export/target_review.hpp"
#include "search/answers.hpp"
#include "search/portfolio.hpp"

namespace trainhost {

// The seconds that one trial has taken.
struct TrialTimes {
  double training = 0;
  double preparing = 0;  // to read its config, build its layers and compile them
  double a_sample = 0;   // of inference
  double measuring = 0;  // its C, with a compiler
};

struct Candidate {
  enum class Status : uint8_t { running, finished, dropped, too_large, failed };

  // Lower is better. A single model is chosen by its score as much as by its loss.
  double rank() const { return loss + error_rate; }

  Idea idea;
  size_t view = 0;
  ConfigValues keys;  // the idea's, cut to the time and the chip
  bool is_ridge = false;
  bool is_one_fit = false;  // a single trial gives its answers in every fold
  int64_t steps = 0;        // of a trial
  double cost = 0;          // the estimated seconds of one
  int64_t parameters = 0;
  int64_t nodes = 0;  // of its export
  Demand demand;

  Status status = Status::running;
  std::string reason;       // why it has failed
  std::set<int64_t> asked;  // the folds that it is to be tried in, and kWhole
  std::set<int64_t> done;
  std::map<int64_t, Loss> fold_losses;
  TrialTimes times;
  // These three are over all folds, once it has them.
  double loss = 0;
  double error_rate = 0;  // 0 for values
  double score = 0;
  bool is_followed_up = false;  // one that is too large has been narrowed
  bool is_kept = true;          // its answers and weights, which only the better ones need
  std::vector<float> answers;
};

NLOHMANN_JSON_SERIALIZE_ENUM(Candidate::Status, {{Candidate::Status::running, "running"},
                                                 {Candidate::Status::finished, "finished"},
                                                 {Candidate::Status::dropped, "dropped"},
                                                 {Candidate::Status::too_large, "too_large"},
                                                 {Candidate::Status::failed, "failed"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Demand, flash, ram, seconds, is_estimate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Loss, mean, standard_error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialTimes, training, preparing, a_sample, measuring)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, idea, view, keys, is_ridge, is_one_fit, steps, cost,
                                   parameters, nodes, demand, status, reason, asked, done,
                                   fold_losses, times, loss, error_rate, score, is_followed_up,
                                   is_kept)

}  // namespace trainhost
