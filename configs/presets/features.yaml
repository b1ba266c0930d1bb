# The feature presets of Texas Instruments' Tiny ML ModelZoo 1.4: a name, and the keys of
# data_processing_feature_extraction that it sets to other than their defaults.
Custom_ArcFault:
  {feat_ext_transform: &hann_log_bins [FFT_FE, FFT_POS_HALF, WINDOWING, BINNING, NORMALIZE, ABS,
   LOG_DB, CONCAT], log_mul: 10, log_base: e, log_threshold: 1.0e-12, variables: 1}
Custom_ArcFault_MSPM0:
  {feat_ext_transform: &q15_bins [FFT_Q15, Q15_SCALE, Q15_MAG, DC_REMOVE, BIN_Q15, CONCAT],
   frame_skip: 8, variables: 1, normalize_bin: true}
Custom_MotorFault_MSPM0:
  {feat_ext_transform: *q15_bins, normalize_bin: true, variables: 3, q15_scale_factor: 5}
Custom_MotorFault:
  {normalize_bin: true, variables: 3}
Custom_Default:
  {normalize_bin: true, variables: 1}
Custom_Default_MSPM0:
  {feat_ext_transform: *q15_bins, normalize_bin: true, variables: 1, q15_scale_factor: 5}
FFT256Input_FE_RFFT_16Feature_8Frame_removeDC_Full_Bandwidth:
  {feat_ext_transform: *q15_bins, frame_size: 256, feature_size_per_frame: 16,
   num_frame_concat: 8, variables: 1, q15_scale_factor: 5, normalize_bin: true}
FFT1024Input_256Feature_1Frame_Full_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 256, log_mul: 10,
   log_base: e, log_threshold: 1.0e-12, variables: 1}
FFT1024Input_256Feature_1Frame_Half_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 256,
   min_bin: 122, analysis_bandwidth: 2, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
FFT1024Input_64Feature_4Frame_Half_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 64,
   num_frame_concat: 4, analysis_bandwidth: 2, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
FFT1024Input_32Feature_8Frame_Quarter_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 32,
   num_frame_concat: 8, analysis_bandwidth: 4, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
ECG2500Input_Roundoff_1Frame:
  {feat_ext_transform: [ROUND_OFF], frame_size: 2500, variables: 1}
HandGesture256Input_RangeNormalize_1Frame:
  {frame_size: 256, scale: 4096.0, variables: 3, data_proc_transforms: [SimpleWindow],
   stride_size: 0.25}
ArcFault_1024Input_256Feature_1Frame_Full_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 256, log_mul: 10,
   log_base: e, log_threshold: 1.0e-12, variables: 1}
ArcFault_1024Input_256Feature_1Frame_Half_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 256,
   min_bin: 122, analysis_bandwidth: 2, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
ArcFault_1024Input_64Feature_4Frame_Half_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 64,
   num_frame_concat: 4, analysis_bandwidth: 2, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
ArcFault_1024Input_32Feature_8Frame_Quarter_Bandwidth:
  {feat_ext_transform: *hann_log_bins, frame_size: 1024, feature_size_per_frame: 32,
   num_frame_concat: 8, analysis_bandwidth: 4, log_mul: 10, log_base: e, log_threshold: 1.0e-12,
   variables: 1}
ArcFault_1024Input_FE_RFFT_128Feature_8Frame_1InputChannel_removeDC_Full_Bandwidth:
  {feat_ext_transform: *q15_bins, frame_size: 1024, feature_size_per_frame: 128,
   num_frame_concat: 8, frame_skip: 8, normalize_bin: true, variables: 1}
ArcFault_512Input_FE_RFFT_32Feature_8Frame_1InputChannel_removeDC_Full_Bandwidth:
  {feat_ext_transform: *q15_bins, frame_size: 512, feature_size_per_frame: 32,
   num_frame_concat: 8, normalize_bin: true, variables: 1, q15_scale_factor: 5}
Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_1D:
  {feat_ext_transform: &log_bins [FFT_FE, FFT_POS_HALF, DC_REMOVE, ABS, BINNING, LOG_DB, CONCAT],
   frame_size: 256, feature_size_per_frame: 16, num_frame_concat: 8, normalize_bin: true,
   stacking: 1D, variables: 3}
Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: *log_bins, frame_size: 256, feature_size_per_frame: 16,
   num_frame_concat: 8, normalize_bin: true, variables: 3}
Input256_FFT_128Feature_1Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: &log_spectrum [FFT_FE, FFT_POS_HALF, ABS, DC_REMOVE, LOG_DB, CONCAT],
   frame_size: 256, feature_size_per_frame: 128, normalize_bin: true, variables: 3}
Input128_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: &raw [RAW_FE, CONCAT], frame_size: 128, feature_size_per_frame: 128,
   normalize_bin: true, variables: 3}
MotorFault_256Input_FE_RFFT_16Feature_8Frame_3InputChannel_removeDC_1D:
  {feat_ext_transform: *q15_bins, frame_size: 256, feature_size_per_frame: 16,
   num_frame_concat: 8, normalize_bin: true, variables: 3, q15_scale_factor: 5, stacking: 1D}
MotorFault_256Input_FE_RFFT_16Feature_8Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: *q15_bins, frame_size: 256, feature_size_per_frame: 16,
   num_frame_concat: 8, normalize_bin: true, variables: 3, q15_scale_factor: 5}
MotorFault_128Input_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: [FE_DECIMATE, FE_Q15, CONCAT], frame_size: 128,
   feature_size_per_frame: 128, normalize_bin: true, variables: 3}
Generic_1024Input_FFTBIN_64Feature_8Frame:
  {feat_ext_transform: *log_bins, frame_size: 1024, feature_size_per_frame: 64,
   num_frame_concat: 8, normalize_bin: true, variables: 1}
Generic_512Input_FFTBIN_32Feature_8Frame:
  {feat_ext_transform: *log_bins, frame_size: 512, feature_size_per_frame: 32,
   num_frame_concat: 8, normalize_bin: true, variables: 1}
Generic_256Input_FFTBIN_16Feature_8Frame:
  {feat_ext_transform: *log_bins, frame_size: 256, feature_size_per_frame: 16,
   num_frame_concat: 8, normalize_bin: true, variables: 1}
Generic_32Input_FFTBIN_4Feature_8Frame:
  {feat_ext_transform: *log_bins, frame_size: 32, feature_size_per_frame: 4, num_frame_concat: 8,
   normalize_bin: true, variables: 1}
Generic_1024Input_FFT_512Feature_1Frame:
  {feat_ext_transform: *log_spectrum, frame_size: 1024, feature_size_per_frame: 512,
   normalize_bin: true, variables: 1}
Generic_512Input_FFT_256Feature_1Frame:
  {feat_ext_transform: *log_spectrum, frame_size: 512, feature_size_per_frame: 256,
   normalize_bin: true, variables: 1}
Generic_256Input_FFT_128Feature_1Frame:
  {feat_ext_transform: *log_spectrum, frame_size: 256, feature_size_per_frame: 128,
   normalize_bin: true, variables: 1}
Generic_512Input_RAW_512Feature_1Frame:
  {feat_ext_transform: *raw, frame_size: 512, feature_size_per_frame: 512, normalize_bin: true,
   variables: 1}
Generic_256Input_RAW_256Feature_1Frame:
  {feat_ext_transform: *raw, frame_size: 256, feature_size_per_frame: 256, normalize_bin: true,
   variables: 1}
Generic_128Input_RAW_128Feature_1Frame:
  {feat_ext_transform: *raw, frame_size: 128, feature_size_per_frame: 128, normalize_bin: true,
   variables: 1}
Generic_8Input_ABS_8Feature_1Frame:
  {feat_ext_transform: [ABS, LOG_DB, CONCAT], frame_size: 8, feature_size_per_frame: 8,
   normalize_bin: true, variables: 11}
PIRDetection_125Input_25Feature_25Frame_1InputChannel_2D:
  {feat_ext_transform: [PIR_FE], frame_size: 125, window_count: 25, chunk_size: 8,
   stride_size: 0.032, fft_size: 64, sampling_rate: 33, variables: 1}
PIRDetection_125Input_25Feature_25Frame_1InputChannel_2D_FixedPoint:
  {feat_ext_transform: [PIR_FE_Q15], frame_size: 125, window_count: 25, chunk_size: 8,
   stride_size: 0.032, fft_size: 64, sampling_rate: 31.25, variables: 1}
FallDetection_256Input_FE_RFFT_8Feature_8Frame_3InputChannel_removeDC_2D1:
  {feat_ext_transform: *q15_bins, frame_size: 256, feature_size_per_frame: 8, num_frame_concat: 8,
   variables: 3, q15_scale_factor: 5, normalize_bin: true}
Mnist_Default:
  {feat_ext_transform: [GRAYSCALE, RESIZE], image_height: 28, image_width: 28,
   image_num_channel: 1, image_mean: 0.1307, image_scale: 0.3081, variables: 1}
CoffeeBean_Default:
  {feat_ext_transform: [RGB, RESIZE], image_height: 128, image_width: 128, image_num_channel: 3,
   image_mean: [0.485, 0.456, 0.406], image_scale: [0.229, 0.224, 0.225], variables: 3}
CoffeeBean_Augmentation_Default:
  {feat_ext_transform: [RGB, RESIZE], augmentation_transform: [RANDOM_HORIZONTAL_FLIP,
   RANDOM_VERTICAL_FLIP, RANDOM_ROTATION, COLOR_JITTER], horizontal_flip_prob: 0.5,
   vertical_flip_prob: 0.5, random_rotation_deg: 10, color_jitter_brightness: 0.05,
   color_jitter_contrast: 0.05, color_jitter_saturation: 0.02, color_jitter_hue: 0.005,
   image_height: 128, image_width: 128, image_num_channel: 3, image_mean: [0.485, 0.456, 0.406],
   image_scale: [0.229, 0.224, 0.225], variables: 3}
MachineReadable_Default:
  {feat_ext_transform: [GRAYSCALE, RESIZE], variables: 1, image_height: 28, image_width: 28,
   image_num_channel: 1, image_mean: 0.5, image_scale: 0.5}
GoogleSpeechCommands_MFCC_Default:
  {sampling_rate: 16000, audio_duration_ms: 1000, audio_feature: MFCC, n_mfcc: 10, n_mels: 40,
   frame_length_ms: 30, frame_step_ms: 20, normalize_audio: true, mono: true, variables: 1,
   feat_ext_transform: [MFCC]}
