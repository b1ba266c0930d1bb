#include "device/ranks/shared_data.hpp"

#include <cstring>
#include <type_traits>
#include "base/log.hpp"

namespace trainhost {
namespace {

// Goes through a data set's fields to write or to read them, between two copies of one program.
template <class Channel>
struct Fields {
  Channel& channel;

  template <class... Values>
  void all(Values&... values) {
    ((*this)(values), ...);
  }

  template <class Plain>
    requires std::is_trivially_copyable_v<Plain>
  void operator()(Plain& value) {
    channel.pass(&value, sizeof value);
  }

  template <class Sequence>
    requires requires(Sequence sequence) { sequence.shrink_to_fit(); }
  void operator()(Sequence& sequence) {
    size_t size = sequence.size();
    (*this)(size);
    sequence.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename Sequence::value_type>) {
      channel.pass(sequence.data(), std::span(sequence).size_bytes());
    } else {
      for (auto& element : sequence) (*this)(element);
    }
  }

  template <class Element>
  void operator()(Store<Element>& store) {
    channel.pass(store);
  }
  // A task is passed by its name, since its texts lie at other addresses in each process.
  void operator()(Task& task) {
    std::string name(task.name);
    (*this)(name);
    task = task_of(name);
  }
  void operator()(Pixels& pixels) { all(pixels.bytes, pixels.levels); }
  void operator()(Scaling& scaling) { all(scaling.offset, scaling.scale); }
  void operator()(SourceDigest& source) { all(source.name, source.digest); }
  void operator()(std::pair<std::string, std::string>& pair) { all(pair.first, pair.second); }
  void operator()(Examples& examples) { all(examples.count, examples.raw, examples.inputs); }

  void operator()(ColumnRole& own) {
    all(own.name, own.role, own.kind, own.reason, own.is_numbered, own.identifies, own.is_future,
        own.order);
  }
  void operator()(Roles& own) {
    all(own.columns, own.has_names, own.features, own.answers, own.cadence, own.keeps_order);
  }
  void operator()(ColumnCode& own) {
    all(own.kind, own.categories, own.fill, own.spread, own.is_flagged, own.is_wide);
  }
  void operator()(Provenance& own) {
    all(own.origins, own.placements, own.texts, own.facts, own.truths);
  }
  void operator()(Survey& own) { all(static_cast<RowSurvey&>(own), own.columns); }

  void operator()(Dataset& own) {
    // Naming them all makes a field that is added an error here.
    auto& [labels, channel_names, target_names, frame_size, normalize, input_scaling,
           target_scaling, channels, input_kind, answer_columns, usual_answers, roles, encoding] =
        static_cast<Fitted&>(own);
    all(labels, channel_names, target_names, frame_size, normalize, input_scaling, target_scaling,
        channels, input_kind, answer_columns, usual_answers, roles, encoding);
    all(own.task, own.values, own.pixels, own.targets, own.sample_shape, own.answers, own.hop,
        own.training, own.copy_count, own.lineages, own.validation, own.test, own.had_anomalies,
        own.arrays, own.sources, own.examples, own.provenance, own.survey, own.split_by,
        own.naive_errors, own.load_seconds, own.choices);
  }
};

struct Writer {
  Store<char> bytes;

  void pass(const void* data, size_t size) { bytes.append({static_cast<const char*>(data), size}); }
  template <class Element>
  void pass(Store<Element>& store) {
    std::string handle = store.share();
    Fields<Writer>{*this}(handle);
  }
};

struct Reader {
  std::string_view bytes;
  bool has_all = true;

  void pass(void* data, size_t size) {
    if (size > 0) std::memcpy(data, bytes.data(), size);
    bytes.remove_prefix(size);
  }
  template <class Element>
  void pass(Store<Element>& store) {
    std::string handle;
    Fields<Reader>{*this}(handle);
    std::optional<Block> block = Block::adopt(handle);
    has_all = has_all && block;
    if (block) store = Store<Element>(std::move(*block));
  }
};

std::optional<Dataset> adopt_dataset(const std::string& handle) {
  std::optional<Block> block = Block::adopt(handle);
  if (!block) return std::nullopt;
  const Store<char> bytes(std::move(*block));
  Reader reader{view_of(bytes)};
  Dataset dataset;
  Fields<Reader>{reader}(dataset);
  return reader.has_all ? std::optional(std::move(dataset)) : std::nullopt;
}

}  // namespace

Dataset load_once_a_machine(const std::function<Dataset()>& load, Ranks& ranks) {
  std::optional<Dataset> dataset;
  Writer writer;
  std::string handle;
  if (ranks.local_rank() == 0) dataset = load();
  if (dataset && ranks.neighbours().size() > 1) {
    Fields<Writer>{writer}(*dataset);
    handle = writer.bytes.share();
  }
  handle = ranks.all_gather(handle)[ranks.neighbours().front()];
  if (!dataset) dataset = adopt_dataset(handle);
  ranks.barrier();  // so that what is shared outlives its adoption
  if (dataset) return std::move(*dataset);
  logger().warn(
      "the memory of this machine's first rank is out of reach, so each rank loads its own copy of "
      "the data");
  return load();
}

}  // namespace trainhost
