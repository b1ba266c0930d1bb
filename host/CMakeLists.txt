find_package(Boost 1.89 CONFIG REQUIRED COMPONENTS process program_options)
find_package(FastFloat REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)

# What reads users' files, apart so that the fuzzer needs no more.
add_library(trainhost_parsers STATIC
  config/config.cpp
  config/consistency.cpp
  config/data_keys.cpp
  config/key_types.cpp
  config/keys.cpp
  config/presets.cpp
  config/run_keys.cpp
  config/setting.cpp
  config/training_keys.cpp
  config/yaml.cpp
  formats/archive.cpp
  formats/bmp.cpp
  formats/csv.cpp
  formats/csv_columns.cpp
  formats/csv_dialect.cpp
  formats/idx.cpp
  formats/image.cpp
  formats/labelled_series.cpp
  formats/npy.cpp
  formats/safetensors.cpp
  formats/series.cpp
  formats/wav.cpp
  model/arguments.cpp
  model/blocks.cpp
  model/expression.cpp
  model/graph.cpp
  model/groups.cpp
  model/model.cpp
  model/ops.cpp
  model/weights.cpp
  model/zoo.cpp
  text/suggestion.cpp
  text/text.cpp
  text/text_file.cpp
  installation.cpp)
target_include_directories(trainhost_parsers PUBLIC .)
target_link_libraries(trainhost_parsers
  PUBLIC trainhost::sdk spdlog::spdlog nlohmann_json::nlohmann_json
  PRIVATE Boost::headers FastFloat::fast_float LibArchive::LibArchive libjpeg-turbo::turbojpeg
          PNG::PNG yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
target_compile_definitions(trainhost_parsers PRIVATE BOOST_DLL_USE_STD_FS)

add_library(trainhost_host STATIC
  check/assumed_devices.cpp
  check/findings.cpp
  check/layers.cpp
  check/review.cpp
  check/trial.cpp
  cli/arguments.cpp
  cli/check_command.cpp
  cli/list_commands.cpp
  cli/report_command.cpp
  cli/sweep_command.cpp
  cli/train_command.cpp
  data/cache.cpp
  data/corpus.cpp
  data/corpus_builder.cpp
  data/data_file.cpp
  data/dataset.cpp
  data/download.cpp
  data/extraction.cpp
  data/framing.cpp
  data/generated.cpp
  data/identity.cpp
  data/layout.cpp
  data/lengths.cpp
  data/media.cpp
  data/npz.cpp
  data/pixels.cpp
  data/reading.cpp
  data/scaling.cpp
  data/split.cpp
  data/split_lists.cpp
  data/windows.cpp
  features/audio.cpp
  features/augmenters.cpp
  features/fft.cpp
  features/frame_chain.cpp
  features/image_chain.cpp
  features/image_geometry.cpp
  features/image_tones.cpp
  features/interpolation.cpp
  features/q15.cpp
  features/statistics.cpp
  plugin/crash_guard.cpp
  plugin/device.cpp
  plugin/discovery.cpp
  plugin/executable.cpp
  plugin/library.cpp
  plugin/probe.cpp
  report/chart.cpp
  report/facts.cpp
  report/html.cpp
  report/pages.cpp
  report/run_view.cpp
  report/task_plots.cpp
  run/checkpoint.cpp
  run/files.cpp
  run/log.cpp
  run/recorder.cpp
  run/records.cpp
  run/run_folder.cpp
  run/state_json.cpp
  run/tensor_file.cpp
  run/weights_file.cpp
  sweep/ledger.cpp
  sweep/search.cpp
  sweep/space.cpp
  sweep/trials.cpp
  tasks/anomalies.cpp
  tasks/classes.cpp
  tasks/errors.cpp
  tasks/examples.cpp
  tasks/scores.cpp
  tasks/values.cpp
  train/announcements.cpp
  train/batches.cpp
  train/evaluation.cpp
  train/interrupt.cpp
  train/job.cpp
  train/lbfgs.cpp
  train/loader.cpp
  train/monitor.cpp
  train/preflight.cpp
  train/progress.cpp
  train/run.cpp
  train/schedule.cpp
  train/stopping.cpp
  train/timeline.cpp
  train/trainer.cpp
  train/transfer.cpp
  train/updater.cpp
  watch/mlflow.cpp
  watch/mlflow_server.cpp
  watch/profile.cpp
  watch/tensorboard.cpp
  watch/throughput.cpp
  watch/watchers.cpp
  child_process.cpp
  parallel.cpp)
target_link_libraries(trainhost_host
  PUBLIC trainhost_parsers
  PRIVATE Boost::process Boost::program_options CURL::libcurl)
target_compile_definitions(trainhost_host PRIVATE BOOST_DLL_USE_STD_FS)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "TRAINHOST_VERSION=\"${PROJECT_VERSION}\";TRAINHOST_PLUGIN_FOLDER=\"${TRAINHOST_PLUGIN_FOLDER}\";TRAINHOST_MODEL_FOLDER=\"${TRAINHOST_MODEL_FOLDER}\"")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set_target_properties(trainhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# So that a copy with its libraries in ../lib runs anywhere.
set_property(TARGET trainhost PROPERTY BUILD_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/../lib)

# A link, so that a model added to configs/models needs no rebuild.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/trainhost)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs/models
     ${PROJECT_BINARY_DIR}/${TRAINHOST_MODEL_FOLDER} SYMBOLIC)
foreach(name devices.yaml presets)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs/${name}
       ${PROJECT_BINARY_DIR}/share/trainhost/${name} SYMBOLIC)
endforeach()
