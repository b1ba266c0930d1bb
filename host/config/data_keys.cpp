// The keys that say what the data is, and what is made of it.
#include "config/key_types.hpp"

namespace trainhost {

using namespace key_types;
using C = Config;

std::vector<Key> data_keys() {
  return {
      {"common.task_type",
       chosen(choice(
           &C::task_type,
           {"classification", "regression", "forecasting", "anomaly_detection",
            "image_classification", "audio_classification", "radar_classification",
            "generic_timeseries_classification", "generic_timeseries_regression",
            "generic_timeseries_forecasting", "generic_timeseries_anomalydetection", "motor_fault",
            "arc_fault", "blower_imbalance", "ecg_classification", "pir_detection"})),
       "auto",
       "What to learn. auto is classification, or regression where the labels are quantities. The "
       "last five are ModelZoo's names for classification."},
      {"common.target_device", text(&C::target_device), "",
       "One of TI's [devices](export.md#the-targets-pre-flight), whose memory the model must fit. "
       "It also marks a config as ModelZoo's, and gives it [ModelZoo's defaults](modelzoo.md)."},
      {"common.target_flash", auto_or_size(&C::target_flash), "auto",
       "The flash that the exported C may take. auto is the device's, or no limit."},
      {"common.target_ram", auto_or_size(&C::target_ram), "auto", "Likewise."},
      {"common.target_cpu",
       choice(&C::target_cpu, {"auto", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m7",
                               "cortex-m33", "cortex-m55", "cortex-r5", "c28x", "c29x"}),
       "auto", "auto is the device's, or cortex-m4."},
      {"common.target_compiler", text(&C::target_compiler, {"auto", "none"}), "auto",
       "The GCC that measures the code. auto is arm-none-eabi-gcc if it is on the PATH; with none, "
       "code is estimated. Any other [needs your say](training.md#programs-that-a-config-names)."},
      {"common.target_check", on_off(&C::target_check), "true",
       "false skips the target's pre-flight."},
      {"common.run_name", text(&C::run_name), "'{date-time}/{model_name}'",
       "Without `--output`, the run folder is `PROJECTS_PATH/DATASET_NAME/run/RUN_NAME`."},
      {"common.projects_path", path(&C::projects_path), "./data/projects",
       "Where run folders go. The default is under the working directory."},

      {"dataset.dataset_name", text(&C::dataset_name), "",
       "For the run folder; by default, the data's file name."},
      {"dataset.input_data_path", path_or_url(&C::input_data_path), "",
       "A folder, an archive or one file: see [Data](data.md)."},
      {"dataset.synthetic", generated_data(), "", "Generated signals, in place of a path."},
      {"dataset.data_dir", text(&C::data_dir), "",
       "The subfolder that holds the data; by default `classes` or `files`, where there is one."},
      {"dataset.format", choice(&C::format, {"auto", "table", "ucr"}), "auto",
       "A ucr text file has a series on each line, after its label. auto takes a .tsv or .txt file "
       "whose name ends in _TRAIN or _TEST for one."},
      {"dataset.reading", chosen(choice(&C::reading, {"inferred", "plain"})), "auto",
       "auto is inferred. With [plain](data.md#plain-reading), no column gets a role from its "
       "values, and rows and pixels stay as they are stored.",
       kFixed},
      {"dataset.exclude", texts(&C::exclude), "[]",
       "Files and folders to pass over, such as 'meta/*' or '*.log'."},
      {"dataset.encoding", text_encoding(), "utf-8", "Of text files that have no byte-order mark."},
      {"dataset.sheet", text(&C::sheet), "", "The sheet of a workbook; by default the first."},
      {"dataset.skip_rows", auto_or_integer(&C::skip_rows, 0, kMillion), "auto",
       "Lines to pass over at the top of each file, before the table is looked for."},
      {"dataset.header_row", header_place(), "auto",
       "The line with the columns' names, from 0, after those that are skipped."},
      {"dataset.separator",
       choice(&C::separator, {"auto", "comma", "semicolon", "tab", "bar", "space"}), "auto",
       "What separates the cells of a CSV file."},
      {"dataset.decimal_mark", choice(&C::decimal_mark, {"auto", "point", "comma"}), "auto",
       "Whether a CSV file writes a half as 0.5 or 0,5."},
      {"dataset.date_order", choice(&C::date_order, {"auto", "day_first", "month_first"}), "auto",
       "Whether 01/02/2024 is in February or January."},
      {"dataset.channels_last", chosen(on_off(&C::channels_last)), "auto",
       "Whether an array's samples are [length, channels] or [height, width, channels], as in "
       "Keras. auto goes by the shape."},
      {"dataset.label_column", column_list(&C::label_column), "",
       "A table's column of classes, targets or anomaly flags. By default the one called label or "
       "target, or else the last; none for anomaly detection."},
      {"dataset.time_column", role_columns(&C::time_column), "auto",
       "The column that [orders the rows](data.md#roles), or a date's and a time's."},
      {"dataset.series_column", role_columns(&C::series_column), "auto",
       "The columns that say which series a row belongs to."},
      {"dataset.group_column", role_columns(&C::group_column), "auto",
       "Rows that agree in these columns are in one split."},
      {"dataset.ignore_columns", column_list(&C::ignore_columns), "[]", "Columns to leave out."},
      {"dataset.category_columns", column_list(&C::category_columns), "[]",
       "Columns of a table that are categories, though they hold numbers, identifiers or many "
       "texts."},
      {"dataset.label_pattern", pattern(&C::label_pattern), "",
       "Takes each file's class from its name, or else its path: what the first brackets match."},
      {"dataset.group_pattern", pattern(&C::group_pattern), "", "Likewise its group."},
      {"dataset.label_map", class_renaming(), "",
       "Renames or merges classes. null leaves one out."},
      {"dataset.missing", chosen(choice(&C::missing, {"fill", "drop", "error"})), "auto",
       "What a [missing cell](data.md#missing-cells) leads to. auto is fill."},
      {"dataset.missing_values", texts(&C::missing_values), "[]",
       "More that stands for a missing cell, such as -999 or ERR."},
      {"dataset.max_gap", auto_or_real(&C::max_gap, {1, 1e30}), "auto",
       "The most usual steps of time between two rows of a frame. A longer one is a "
       "[gap](data.md#series)."},
      {"dataset.normal_class", text(&C::normal_class), "",
       "For anomaly detection: the class that is normal. By default normal, 0, false, ok or good."},
      {"dataset.split_factor", chosen(split_shares()), "auto",
       "Training, validation and test. A share may be 0; missing ones divide the rest equally. "
       "auto is [0.6, 0.3, 0.1], or [less validation](defaults.md#the-data) where the data has its "
       "own test split."},
      {"dataset.split_rows", integers(&C::split_rows, 0, 1LL << 40), "[]",
       "Counts in place of shares: of each series' rows, or else of samples. Without a third, the "
       "test gets the rest."},
      {"dataset.split_type", choice(&C::split_type, {"amongst_files", "within_files"}),
       "amongst_files",
       "Give each file to one split, or cut each file's rows into three runs. A single series is "
       "always cut."},
      {"dataset.split_order", choice(&C::split_order, {"auto", "given", "shuffled"}), "auto",
       "The order in which files or samples fill the splits. auto is by time for a table that has "
       "one. It shuffles other tables, the same way for every seed, and nothing else."},
      {"dataset.folds", integer(&C::folds, 0, 1000), "0",
       "If not 0, the test split is one of so many folds. `trainhost cv` sets it."},
      {"dataset.fold", integer(&C::fold, 1, 1000), "1", "Which of them."},
      {"dataset.duplicates", chosen(choice(&C::duplicates, {"drop", "keep"})), "auto",
       "What happens to a copy of a training recording that the shares put in another split. auto "
       "drops it."},
      {"dataset.train_indices", path(&C::train_indices), "",
       "A text file of the training samples' numbers, from 0."},
      {"dataset.validation_indices", path(&C::validation_indices), "",
       "Likewise. Without it, validation takes its share of the training samples."},
      {"dataset.test_indices", path(&C::test_indices), "", "Likewise."},
      {"dataset.normalize",
       chosen(choice(&C::normalize, {"none", "zscore", "minmax", "per_sample"})), "auto",
       "zscore and minmax are fitted on the training rows, for each channel and target. per_sample "
       "standardises each channel of each sample. auto is zscore.",
       kFixed},
      {"dataset.unequal_lengths",
       chosen(choice(&C::unequal_lengths, {"error", "pad", "trim", "resample"})), "auto",
       "What makes whole series the same length. auto is resample for the series of a .ts or UCR "
       "file, and else error.",
       kFixed},
      {"dataset.sequence_length", auto_or_integer(&C::sequence_length, 1, 100 * kMillion), "auto",
       "That length. auto is the longest training series, or for trim the shortest."},
      {"dataset.cache", on_off(&C::cache), "true", "Keep computed features for the next run."}};
}

std::vector<Key> series_keys() {
  const auto key = feature_key;
  constexpr Bounds kPositive{0, 1e30, true};
  return {
      {key("feature_extraction_name"), text(&C::feature_extraction_name), "",
       "A preset from `configs/presets/features.yaml`, for the keys of this section that you leave "
       "out."},
      {key("data_proc_transforms"), names(&C::data_proc_transforms, {"SimpleWindow", "Downsample"}),
       "[]",
       "SimpleWindow cuts each series into frames. Without frames, a file or a table's row is one "
       "sample."},
      {key("feat_ext_transform"), names(&C::feat_ext_transform, {"WINDOWING",    "RAW_FE",
                                                                 "TO_Q15",       "FFT_Q15",
                                                                 "Q15_SCALE",    "Q15_MAG",
                                                                 "FFT_FE",       "NORMALIZE",
                                                                 "ROUND_OFF",    "FFT_POS_HALF",
                                                                 "ABS",          "KURT_FE",
                                                                 "ENT_FE",       "ZCR_FE",
                                                                 "DOM_FE",       "SLOPE_FE",
                                                                 "PIR_FE",       "PIR_FE_Q15",
                                                                 "DC_REMOVE",    "BIN_Q15",
                                                                 "BINNING",      "LOG_DB",
                                                                 "CONCAT",       "FE_DECIMATE",
                                                                 "FE_Q15",       "RANGE_NORMALIZE",
                                                                 "GRAYSCALE",    "RGB",
                                                                 "RESIZE",       "RESIZE_PAD",
                                                                 "AUTOCONTRAST", "EQUALIZE",
                                                                 "INVERT",       "CLAHE",
                                                                 "SOBEL",        "LAPLACIAN",
                                                                 "BINARIZE",     "MFCC"}),
       "[]", "See [Features](features.md)."},
      {key("variables"), columns(), "all",
       "The channels to use. Counts and indices (from 0) leave out time columns; all is every "
       "column "
       "that has no [other role](data.md#roles)."},
      {key("target_variables"), column_list(&C::target_variables), "[]",
       "The columns to predict. By default the last for regression, and the channels for "
       "forecasting."},
      {key("frame_size"), integer(&C::frame_size, 1, 100 * kMillion), "1", "Rows in a frame."},
      {key("stride_size"), chosen(real(&C::stride_size, {0, 1000})), "auto",
       "The hop between frames as a share of a frame, rounded down; a whole frame if that is 0. "
       "auto is a quarter of a frame, or [down to a row](defaults.md#the-data) for a forecast or a "
       "regression."},
      {key("hop"), auto_or_integer(&C::hop, 1, 100 * kMillion), "auto",
       "The rows between the starts of two frames, in place of stride_size."},
      {key("target_at"), chosen(choice(&C::target_at, {"end", "mean"})), "auto",
       "A regression's target for a frame: that of its last row, or the mean. auto is end."},
      {key("forecast_horizon"), integer(&C::forecast_horizon, 1, kMillion), "1",
       "The rows after a frame to predict."},
      {key("future_variables"), column_list(&C::future_variables), "[]",
       "The channels of a forecast that are [known over its horizon](data.md#forecasts)."},
      {key("calendar_features"), names(&C::calendar_features, {"day", "week", "year"}), "[]",
       "Adds the sine and the cosine of each row's place in these cycles."},
      {key("season"), chosen(integer(&C::season, 1, 100 * kMillion)), "auto",
       "The rows in a cycle, for a forecast's seasonal baseline and MASE. auto goes by the dates' "
       "step."},
      {key("sampling_rate"), chosen(real(&C::sampling_rate, {0, 1e12, true})), "auto",
       "Rows a second. Sound is resampled to it. auto is the lowest rate of the sound files, for "
       "audio features at most 16000; or else 1."},
      {key("new_sr"), real(&C::new_sr, {1e-6, 1e12}), "1",
       "The rows a second that Downsample gives."},
      {key("resampling"), chosen(choice(&C::resampling, {"filtered", "plain"})), "auto",
       "filtered removes what the new rate cannot hold. With plain, Downsample keeps every "
       "floor(sampling_rate / new_sr)-th row as ModelZoo does, and a .wav series keeps its rate."},
      {key("scale"), chosen(real(&C::scale, kPositive)), "auto",
       "Divides the inputs, and never the targets. auto is 1, or the power of two that brings the "
       "data into range for the Q15 transforms."},
      {key("offset"), integer(&C::offset, 0, kMillion), "0",
       "Also cut frames from starts that are shifted by each multiple of this within a hop."},
      {key("feature_size_per_frame"), auto_or_integer(&C::feature_size_per_frame, 1, kMillion),
       "auto", "The bins that BINNING and BIN_Q15 make. They need a number."},
      {key("num_frame_concat"), integer(&C::num_frame_concat, 1, kMillion), "1",
       "The frames that CONCAT joins into a sample."},
      {key("frame_skip"), integer(&C::frame_skip, 1, kMillion), "1",
       "Joined samples end at every frame whose index this divides."},
      {key("min_bin"), integer(&C::min_bin, 0, kMillion), "1", "Where the first bin starts."},
      {key("normalize_bin"), on_off(&C::normalize_bin), "false", "Bins are means, and not sums."},
      {key("analysis_bandwidth"), integer(&C::analysis_bandwidth, 1, kMillion), "1",
       "The bins cover one part in this many of the spectrum."},
      {key("dc_remove"), on_off(&C::dc_remove), "true", "RAW_FE subtracts a frame's mean."},
      {key("stacking"), choice(&C::stacking, {"2D1", "1D"}), "2D1",
       "1D joins the channels' features end to end."},
      {key("q15_scale_factor"), integer(&C::q15_scale_factor, -15, 15), "4",
       "Q15_SCALE's shift to the left."},
      {key("log_mul"), real(&C::log_mul, {-1e30, 1e30}), "20",
       "LOG_DB is log_mul times the logarithm of log_threshold + x."},
      {key("log_base"), logarithm_base(), "10", "That logarithm's base."},
      {key("log_threshold"), chosen(real(&C::log_threshold, kNotNegative)), "auto",
       "auto is about a thousandth of the usual x, so that silence has a floor."},
      {key("window_count"), integer(&C::window_count, 1, 65536), "1",
       "The PIR transforms' and KURT_FE's windows in a frame."},
      {key("chunk_size"), integer(&C::chunk_size, 1, 65536), "1", "The values in each kurtosis."},
      {key("fft_size"), integer(&C::fft_size, 1, 65536), "1", "The statistics' FFT."},
      {key("gain_variations"), keys_and_values(&C::gain_variations, "{CLASS: [low, high]}"), "",
       "Adds a copy of these classes' training frames, each with a random gain."},
      {key("augment_copies"), integer(&C::augment_copies, 1, 1000), "1",
       "How many augmented copies join the training data."}};
}

std::vector<Key> image_and_audio_keys() {
  const auto key = feature_key;
  constexpr Bounds kShare{0, 1};
  return {
      {key("image_height"), auto_or_integer(&C::image_height, 1, 8192), "auto",
       "For RESIZE and RESIZE_PAD. auto is the first image's."},
      {key("image_width"), auto_or_integer(&C::image_width, 1, 8192), "auto", "Likewise."},
      {key("image_num_channel"), auto_or_integer(&C::image_num_channel, 1, 3), "auto",
       "1 is grey and 3 is RGB. auto is 3 if any image is in colour after the transforms."},
      {key("image_mean"), reals(&C::image_mean, {-1e6, 1e6}), "0",
       "A pixel becomes (value / 255 - image_mean) / image_scale. One number, or one a channel."},
      {key("image_scale"), reals(&C::image_scale, {1e-6, 1e6}), "1", "Likewise."},
      {key("pad_value"), integer(&C::pad_value, 0, 255), "0", "RESIZE_PAD's border."},
      {key("binary_threshold"), integer(&C::binary_threshold, 0, 255), "128",
       "BINARIZE makes this and above white."},
      {key("clahe_clip_limit"), real(&C::clahe_clip_limit, {0, 1000}), "2", "As in OpenCV."},
      {key("clahe_tile_grid_size"), integers(&C::clahe_tile_grid_size, 1, 256), "[8, 8]",
       "Tiles across and down."},
      {key("sobel_mode"), choice(&C::sobel_mode, {"magnitude", "x", "y"}), "magnitude", ""},
      {key("sobel_ksize"), integer(&C::sobel_ksize, 1, 7), "3", "Odd, as in OpenCV."},
      {key("laplacian_ksize"), integer(&C::laplacian_ksize, 1, 7), "3", "Likewise."},
      {key("augmentation_transform"),
       names(&C::augmentation_transform,
             {"RANDOM_HORIZONTAL_FLIP", "RANDOM_VERTICAL_FLIP", "RANDOM_ROTATION", "COLOR_JITTER"}),
       "[]", "Applied to copies of the training images."},
      {key("horizontal_flip_prob"), real(&C::horizontal_flip_prob, kShare), "0.5", ""},
      {key("vertical_flip_prob"), real(&C::vertical_flip_prob, kShare), "0.5", ""},
      {key("random_rotation_deg"), real(&C::random_rotation_deg, {0, 180}), "15",
       "The most, either way."},
      {key("color_jitter_brightness"), real(&C::color_jitter_brightness, kShare), "0.1",
       "The most that the factor differs from 1."},
      {key("color_jitter_contrast"), real(&C::color_jitter_contrast, kShare), "0.1", "Likewise."},
      {key("color_jitter_saturation"), real(&C::color_jitter_saturation, kShare), "0.05",
       "Likewise."},
      {key("color_jitter_hue"), real(&C::color_jitter_hue, {0, 0.5}), "0.01", "In turns."},

      {key("audio_feature"), choice(&C::audio_feature, {"MFCC", "RAW"}), "MFCC",
       "What audio_classification makes of a clip, at `sampling_rate`."},
      {key("audio_duration_ms"), integer(&C::audio_duration_ms, 1, 600'000), "1000",
       "Clips are cut or padded to this."},
      {key("normalize_audio"), on_off(&C::normalize_audio), "true", "Scale a clip's peak to 1."},
      {key("mono"), on_off(&C::mono), "true", "Average a clip's channels."},
      {key("n_mfcc"), integer(&C::n_mfcc, 1, 1024), "10", "Coefficients a frame."},
      {key("n_mels"), integer(&C::n_mels, 1, 1024), "40", "Mel bands."},
      {key("frame_length_ms"), integer(&C::frame_length_ms, 1, 10'000), "30", ""},
      {key("frame_step_ms"), integer(&C::frame_step_ms, 1, 10'000), "20", ""}};
}

}  // namespace trainhost
