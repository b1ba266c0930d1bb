// How a tensor of the user's model holds one of ours, which is [channels, positions...].
#pragma once

#include <cstdint>
#include <string>

#include "model/tracer.hpp"

namespace trainhost {

enum class ChannelPlace : uint8_t {
  first,
  last,
  unknown,  // the shapes allow both
  misfit,
};

// Without its dimensions of size 1.
sdk::Shape squeezed(sdk::Shape shape);

// `layout` is model.layout. It counts only where the shapes leave a choice.
ChannelPlace find_channels(const sdk::Shape& ours, const sdk::Shape& theirs,
                           const std::string& layout);

// `place` is first or last.
Traced to_their_layout(Tracer& tracer, const Traced& ours, ChannelPlace place,
                       const sdk::Shape& theirs);
Traced to_our_layout(Tracer& tracer, const Traced& theirs, ChannelPlace place,
                     const sdk::Shape& ours);

// These positions of one dimension, in this order.
Traced take_positions(Tracer& tracer, const Traced& x, int64_t dim,
                      const std::vector<int64_t>& positions);

}  // namespace trainhost
