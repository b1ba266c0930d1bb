find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS process program_options)
find_package(FastFloat REQUIRED)
find_package(libzip REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)

add_library(trainhost_host STATIC
  check/assumed_devices.cpp
  check/findings.cpp
  check/layers.cpp
  check/review.cpp
  check/trial.cpp
  cli/arguments.cpp
  cli/check_command.cpp
  cli/list_commands.cpp
  cli/train_command.cpp
  config/config.cpp
  config/key_types.cpp
  config/keys.cpp
  config/setting.cpp
  config/yaml.cpp
  data/class_folders.cpp
  data/corpus.cpp
  data/csv.cpp
  data/csv_columns.cpp
  data/csv_dialect.cpp
  data/dataset.cpp
  data/generated.cpp
  data/npy.cpp
  data/npz.cpp
  data/split.cpp
  model/model.cpp
  model/ops.cpp
  model/weights.cpp
  model/zoo.cpp
  plugin/child_process.cpp
  plugin/crash_guard.cpp
  plugin/device.cpp
  plugin/discovery.cpp
  plugin/executable.cpp
  plugin/library.cpp
  plugin/probe.cpp
  run/checkpoint.cpp
  run/files.cpp
  run/log.cpp
  run/recorder.cpp
  run/records.cpp
  run/run_folder.cpp
  text/suggestion.cpp
  text/text.cpp
  text/text_file.cpp
  train/batches.cpp
  train/evaluation.cpp
  train/interrupt.cpp
  train/monitor.cpp
  train/preflight.cpp
  train/progress.cpp
  train/job.cpp
  train/trainer.cpp
  installation.cpp)
target_include_directories(trainhost_host PUBLIC .)
target_link_libraries(trainhost_host
  PUBLIC trainhost::sdk spdlog::spdlog nlohmann_json::nlohmann_json
  PRIVATE Boost::process Boost::program_options FastFloat::fast_float libzip::zip
          yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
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
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs/devices.yaml
     ${PROJECT_BINARY_DIR}/share/trainhost/devices.yaml SYMBOLIC)
