// The C that an export takes from the files of c/. They are paragraphs, each known by the first th_
// name that a parenthesis follows, or else by its last one. A paragraph that mentions th_element is
// also there for bytes, with _bytes after its name.
//
// A variant's files have other paragraphs for some of those names, which compute the same on one
// kind of core. An export has both, and the preprocessor picks, so it builds anywhere.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace trainhost {

enum class CVariant : uint8_t { none, dsp, helium, fixed_point };

// The paragraphs that `code` needs, each after those that it uses.
std::string library_for(std::string_view code, CVariant variant);
// Only those that are compiled on the variant's own core.
std::string compiled_library(std::string_view code, CVariant variant);

}  // namespace trainhost
