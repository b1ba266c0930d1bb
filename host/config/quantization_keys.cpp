// The keys of the quantization stage.
#include "config/key_types.hpp"

namespace trainhost {

using namespace key_types;
using C = Config;

std::vector<Key> quantization_keys() {
  return {
      {"training.quantization", integer(&C::quantization, 0, 2), "0",
       "1 or 2 adds a [quantization stage](quantization.md); the two give the same model."},
      {"training.quantization_method", choice(&C::quantization_method, {"QAT", "PTQ"}), "QAT",
       "QAT trains the rounded model. PTQ only measures its ranges and batch statistics."},
      {"training.quantization_weight_bitwidth", integer(&C::weight_bits, 2, 8), "8",
       "8, 4 or 2. With a bit search, the most that a layer gets."},
      {"training.quantization_activation_bitwidth", integer(&C::activation_bits, 2, 8), "8",
       "An activation takes a byte in any case."},
      {"training.quantization_epochs", auto_or_integer(&C::quantization_epochs, 0, 100 * kMillion),
       "auto",
       "auto is a fifth of training_epochs, and at least 10, or for regression 50. 0 only "
       "calibrates."},
      {"training.quantization_learning_rate",
       auto_or_real(&C::quantization_learning_rate, kNotNegative), "auto",
       "auto is a hundredth of learning_rate; a tenth if a layer has 4 bits, and all of it with "
       "2."},
      {"training.auto_quantization", chosen(bit_search()), "auto",
       "[Search](quantization.md#the-bit-search) for each layer's width: true as far as the "
       "tolerance allows, and to_fit only as far as the target's flash demands. auto is to_fit."},
      {"training.autoquant_tolerance_classification", real(&C::tolerance_classification, {0, 1}),
       "0.05", "The share of the validation accuracy that the search may lose."},
      {"training.autoquant_tolerance_regression", real(&C::tolerance_regression, kNotNegative),
       "0.05", "Likewise, of r2."},
      {"training.autoquant_tolerance_forecasting", real(&C::tolerance_forecasting, kNotNegative),
       "2", "The share by which smape may grow: 2 allows three times as much."},
      {"training.autoquant_tolerance_anomaly", real(&C::tolerance_anomaly, kNotNegative), "2",
       "Likewise, of the loss."},
      {"training.output_int", auto_or_on_off(&C::output_int), "auto",
       "Round the outputs too, as an activation. auto does for classification."}};
}

}  // namespace trainhost
