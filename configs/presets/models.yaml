# What a model's name implies in a config that names a target_device, for the keys that it leaves out.
Lenet5: &faster {training: {learning_rate: 0.04}}
MobileNetV1_58k_NPU: *faster
MobileNetV2_58k_NPU: *faster
DSCNN_NPU: *faster
PIRDetection_model_1_t: *faster
