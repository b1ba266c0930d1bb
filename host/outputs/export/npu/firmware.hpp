// The C files that TI's firmware examples take beside the compiled model, with ModelZoo's names.
#pragma once

#include <span>
#include <string>

#include "outputs/export/npu/form.hpp"

namespace trainhost {

// test_vector.c. The examples' inputs and `outputs` are the form's own.
std::string npu_test_vectors(const Exported& model, const NpuForm& form, const Examples& examples,
                             std::span<const float> outputs);
// user_input_config.h: the macros that choose and size TI's feature extraction.
std::string npu_input_config(const Exported& model, const NpuForm& form);
// model_aux.h, for a model that has labels.
std::string npu_class_names(const Exported& model);

}  // namespace trainhost
