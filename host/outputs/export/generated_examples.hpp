// Made-up samples for the C's self-test, so that firmware holds none of the user's data.
#pragma once

#include "outputs/export/c_sources.hpp"

namespace trainhost {

// As many examples as `real`, at about the level and the spread of its channels: tones in noise.
Examples generate_examples(const Exported& model, const Examples& real);

// Makes a table's inputs those of the raw floats.
Examples encode_examples(const Exported& model, Examples examples);

}  // namespace trainhost
