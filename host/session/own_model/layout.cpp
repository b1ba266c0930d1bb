#include "session/own_model/layout.hpp"

#include <algorithm>
#include <numeric>

namespace trainhost {
namespace {

sdk::Shape rotated(sdk::Shape shape, ptrdiff_t first) {
  std::ranges::rotate(shape, shape.begin() + first);
  return shape;
}

// Dimension `first` and those after it come to the front.
Traced rotated(Tracer& tracer, const Traced& x, ptrdiff_t first) {
  sdk::Shape order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  return tracer.call("permute", {x}, {{"order", rotated(order, first)}});
}

}  // namespace

sdk::Shape squeezed(sdk::Shape shape) {
  std::erase(shape, 1);
  return shape;
}

ChannelPlace find_channels(const sdk::Shape& ours, const sdk::Shape& theirs,
                           const std::string& layout) {
  using enum ChannelPlace;
  const int64_t count = sdk::element_count(ours);
  if (count != sdk::element_count(theirs)) return misfit;
  // A volume or a clip, whose slices or frames the data has as channels.
  if (ours.size() == 3 && theirs.size() > 3 &&
      std::ranges::equal(std::span(ours).last(2), std::span(theirs).last(2)) &&
      squeezed(theirs).size() > squeezed(ours).size())
    return first;
  const sdk::Shape wanted = squeezed(theirs);
  const bool is_flat = wanted.size() <= 1;
  bool is_first = is_flat || wanted == squeezed(ours);
  bool is_last = is_flat || wanted == squeezed(rotated(ours, 1));
  // A series that the model takes in pieces could as well be data of another shape.
  const bool may_regroup = !is_first && !is_last && ours.size() == 2 && layout != "auto";
  if (ours[0] == 1 || ours[0] == count)
    return is_first || may_regroup || ours.size() == 1 ? first : misfit;
  if (may_regroup) {
    is_first = wanted.front() == ours[0];
    is_last = wanted.back() == ours[0];
  }
  if (is_first != is_last) return is_first ? first : last;
  if (!is_first) return misfit;
  if (layout == "auto") return unknown;
  return layout == "channels_first" ? first : last;
}

Traced to_their_layout(Tracer& tracer, const Traced& ours, ChannelPlace place,
                       const sdk::Shape& theirs) {
  return Tracer::reshape(place == ChannelPlace::last ? rotated(tracer, ours, 1) : ours, theirs);
}

Traced to_our_layout(Tracer& tracer, const Traced& theirs, ChannelPlace place,
                     const sdk::Shape& ours) {
  if (place == ChannelPlace::first) return Tracer::reshape(theirs, ours);
  return rotated(tracer, Tracer::reshape(theirs, rotated(ours, 1)), std::ssize(ours) - 1);
}

Traced take_positions(Tracer& tracer, const Traced& x, int64_t dim,
                      const std::vector<int64_t>& positions) {
  std::vector<Traced> runs;
  for (size_t start = 0, end = 1; end <= positions.size(); ++end) {
    if (end < positions.size() && positions[end] == positions[end - 1] + 1) continue;
    runs.push_back(tracer.call("slice", {x},
                               {{"dim", sdk::Shape{dim}},
                                {"start", sdk::Shape{positions[start]}},
                                {"length", sdk::Shape{static_cast<int64_t>(end - start)}}}));
    start = end;
  }
  return tracer.call("concat", runs, {{"dim", sdk::Shape{dim}}});
}

}  // namespace trainhost
