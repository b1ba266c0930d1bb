#include "device/ranks/agreement.hpp"

#include <set>

#include "base/digest.hpp"
#include "base/log.hpp"
#include "config/config.hpp"
#include "config/keys.hpp"

namespace trainhost {

void require_same_config(const TrainingSettings& config, Ranks& ranks) {
  const auto local = std::ssize(ranks.neighbours());
  if (config.num_gpus > 1 && config.num_gpus != local) {
    logger().warn(
        "training.num_gpus is {}, but the launcher has started {} on this machine, and that holds",
        config.num_gpus, local);
  }
  if (!ranks.are_several()) return;
  const std::set<std::string> may_differ{"training.num_threads", "training.num_workers",
                                         "training.memory_limit", "training.num_gpus",
                                         "training.stop_command"};
  const ConfigValues first = config_values(ranks.broadcast(config.resolved), "rank 0's config");
  for (const KeyChange& change :
       changed_keys(first, config_values(config.resolved, config.file.string()))) {
    if (may_differ.contains(change.key) ||
        find_key(change.key)->type.accepts.kind == Accepts::Kind::path)
      continue;
    config.reject(change.key, fmt::format("this is {}, but {} on rank 0; give all ranks one config",
                                          change.after, change.before));
  }
}

void require_same_start(const std::string& data_digest, const std::string& precision,
                        const Weights& weights, Ranks& ranks) {
  if (!ranks.are_several()) return;
  if (ranks.broadcast(data_digest) != data_digest)
    reject("the data differs from that of rank 0; copy the same files to every machine");
  if (const std::string first = ranks.broadcast(precision); first != precision)
    reject("this rank would train in {}, and rank 0 in {}; set training.precision", precision,
           first);
  Digest digest;
  for (const std::vector<float>& values : weights) digest.add_array(std::span(values));
  if (ranks.broadcast(digest.hex()) != digest.hex())
    reject(
        "the first weights differ from those of rank 0; copy the same model and training.init_from "
        "to every machine");
}

}  // namespace trainhost
