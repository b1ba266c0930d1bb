# What a dataset_name implies in Texas Instruments' Tiny ML ModelZoo 1.4, for a config that names a
# target_device and leaves these keys out.
arc_fault_example_dsi:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/arc_fault_classification_dsi.zip
  data_processing_feature_extraction:
    {data_proc_transforms: [Downsample, SimpleWindow], sampling_rate: 313000, frame_size: 3130}
dc_arc_fault_example_dsk:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/arc_fault_classification_dsk.zip
motor_fault_example_dsk:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/motor_fault_classification_dsk.zip
  data_processing_feature_extraction: {variables: 3}
fan_blower_imbalance_dsi:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/fan_blower_imbalance_dsi.zip
  data_processing_feature_extraction: {variables: 3}
fan_blower_imbalance_dsh:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/fan_blower_imbalance_dsh.zip
  data_processing_feature_extraction: {variables: 3}
generic_timeseries_classification:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/generic_timeseries_classification.zip
  data_processing_feature_extraction: {variables: 3}
ac_arc_fault_log300_example_dsk:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/ac_arc_fault_log300.zip
ac_arc_fault_example_dsk:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/ac_arc_fault.zip
pir_detection_example_dsk:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/pir_detection_classification_dsk.zip
  data_processing_feature_extraction: {sampling_rate: 33}
ecg_classification_4class:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/ecg_classification_4class.zip
mnist_image_classification:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/mnist_classes.zip
coffee_bean_classification:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/coffee_bean_classification.zip
machine_readable_code_classification:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/machine_readable_code_classification.zip
google_speech_commands_12class:
  dataset:
    input_data_path: https://software-dl.ti.com/C2000/esd/mcu_ai/datasets/google_speech_commands_12class.zip
