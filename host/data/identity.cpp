#include "data/identity.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/digest.hpp"

namespace trainhost {
namespace {

// The first of `sources` whose content none of `others` has.
const SourceDigest* first_unmatched(std::span<const SourceDigest> sources,
                                    std::span<const SourceDigest> others) {
  std::multiset<std::string_view> digests;
  for (const SourceDigest& other : others) digests.insert(other.digest);
  for (const SourceDigest& source : sources) {
    if (digests.extract(source.digest).empty()) return &source;
  }
  return nullptr;
}

}  // namespace

std::vector<SourceDigest> digest_sources(const Corpus& corpus) {
  std::vector<SourceDigest> sources;
  sources.reserve(corpus.sources.size());
  for (const std::string& name : corpus.sources) sources.push_back({name, ""});
  const std::vector<Recording>& recordings = corpus.recordings;
  for (size_t next = 0; next < recordings.size();) {
    const size_t source = recordings[next].source;
    Digest digest;
    digest.add(sources.at(source).digest);
    for (; next < recordings.size() && recordings[next].source == source; ++next) {
      const Recording& recording = recordings[next];
      digest.add_array(corpus.values_of(recording));
      if (recording.label < std::ssize(corpus.labels)) digest.add(corpus.labels[recording.label]);
      if (corpus.targets.empty()) continue;
      const size_t count =
          corpus.target_names.size() * (corpus.has_row_targets ? recording.length : 1);
      digest.add_array(std::span(corpus.targets).subspan(recording.target_offset, count));
    }
    sources[source].digest = digest.hex();
  }
  return sources;
}

std::string digest_dataset(const Dataset& dataset) {
  // Checkpoints store this digest. If windows are ever laid out otherwise, it must still be made
  // from these four numbers.
  static_assert(std::has_unique_object_representations_v<Window> && sizeof(Window) == 32);
  Digest digest;
  for (const SourceDigest& source : dataset.sources) digest.add(source.digest);
  for (const std::string& label : dataset.labels) digest.add(label);
  for (const auto* split : std::array{&dataset.training, &dataset.validation, &dataset.test})
    digest.add_array(std::span(*split));
  return digest.hex();
}

std::string describe_change(std::span<const SourceDigest> before,
                            std::span<const SourceDigest> after) {
  if (const SourceDigest* source = first_unmatched(after, before)) {
    const bool was_there = std::ranges::count(before, source->name, &SourceDigest::name) > 0;
    return source->name + (was_there || before.size() == after.size() ? " has changed" : " is new");
  }
  const SourceDigest* gone = first_unmatched(before, after);
  return gone == nullptr ? "" : gone->name + " is gone";
}

}  // namespace trainhost
