# What a task_type implies, for the keys that a config leaves out.
radar_classification:
  data_processing_feature_extraction:
    {data_proc_transforms: [SimpleWindow], frame_size: 8, variables: all}
  training: {learning_rate: 0.0001, weight_decay: 0, lr_scheduler: none}
