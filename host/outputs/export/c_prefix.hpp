// The C under another name than `model`, so that several models link into one program.
#pragma once

#include <string>
#include <string_view>

namespace trainhost {

// Rejects one that would not give valid and separate names.
void check_prefix(const std::string& prefix);

// Renames model_run, MODEL_ROWS, model.h and the like. Strings stay as they are, as do the macros
// that switch all models at once, such as MODEL_DOUBLE.
std::string with_prefix(std::string_view text, const std::string& prefix);
// model.c becomes PREFIX.c, and features.c PREFIX_features.c.
std::string prefixed_file(const std::string& name, const std::string& prefix);

}  // namespace trainhost
