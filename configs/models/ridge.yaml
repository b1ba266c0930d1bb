description: The same in closed form, with a penalty that is cross-validated
training: {optimizer: ridge, quantization_method: PTQ}
same_as: linear
