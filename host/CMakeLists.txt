find_package(Boost 1.89 CONFIG REQUIRED COMPONENTS process program_options)
find_package(FastFloat REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Parquet CONFIG)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)
find_package(PNG REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
foreach(name exif matio sndfile soxr)
  find_library(${name}_library ${name} REQUIRED)
endforeach()

# What reads users' files, apart so that the fuzzer needs no more.
add_library(trainhost_parsers STATIC
  config/config.cpp
  config/consistency.cpp
  config/data_keys.cpp
  config/key_types.cpp
  config/keys.cpp
  config/presets.cpp
  config/programs.cpp
  config/quantization_keys.cpp
  config/run_keys.cpp
  config/schema.cpp
  config/setting.cpp
  config/training_keys.cpp
  config/unused_keys.cpp
  config/yaml.cpp
  data/cache.cpp
  data/store.cpp
  formats/acquisition.cpp
  formats/archive.cpp
  formats/arff.cpp
  formats/bmp.cpp
  formats/cells.cpp
  formats/column_choice.cpp
  formats/column_names.cpp
  formats/csv.cpp
  formats/csv_dialect.cpp
  formats/csv_structure.cpp
  formats/idx.cpp
  formats/image.cpp
  formats/labelled_series.cpp
  formats/mat.cpp
  formats/npy.cpp
  formats/parquet.cpp
  formats/safetensors.cpp
  formats/series.cpp
  formats/sound.cpp
  formats/table.cpp
  formats/times.cpp
  formats/xlsx.cpp
  model/arguments.cpp
  model/blocks.cpp
  model/expression.cpp
  model/graph.cpp
  model/groups.cpp
  model/model.cpp
  model/network.cpp
  model/ops.cpp
  model/weights.cpp
  model/zoo.cpp
  text/suggestion.cpp
  text/text.cpp
  text/text_file.cpp
  text/url.cpp
  digest.cpp
  installation.cpp)
target_include_directories(trainhost_parsers PUBLIC .)
target_include_directories(trainhost_parsers SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
target_link_libraries(trainhost_parsers
  PUBLIC trainhost::sdk spdlog::spdlog nlohmann_json::nlohmann_json ${XXHASH_LIBRARY}
  PRIVATE Boost::headers FastFloat::fast_float LibArchive::LibArchive libjpeg-turbo::turbojpeg
          EXPAT::EXPAT ICU::uc ${exif_library} PNG::PNG yaml-cpp::yaml-cpp ${CMAKE_DL_LIBS})
target_compile_definitions(trainhost_parsers PRIVATE BOOST_DLL_USE_STD_FS)

# What runs for each value, sample or step.
add_library(trainhost_loops OBJECT
  data/arrays.cpp
  data/choices.cpp
  data/column_traits.cpp
  data/corpus.cpp
  data/corpus_builder.cpp
  data/data_file.cpp
  data/dataset.cpp
  data/encoding.cpp
  data/examples.cpp
  data/extraction.cpp
  data/framing.cpp
  data/generated.cpp
  data/identity.cpp
  data/lengths.cpp
  data/media.cpp

  data/overloads.cpp
  data/pixels.cpp
  data/provenance.cpp
  data/resampling.cpp
  data/row_order.cpp
  data/scaling.cpp
  data/spellings.cpp
  data/split.cpp
  data/table_rows.cpp
  data/table_values.cpp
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
  plugin/executable.cpp
  quantize/steps.cpp
  tasks/anomalies.cpp
  tasks/classes.cpp
  tasks/errors.cpp
  tasks/examples.cpp
  tasks/scores.cpp
  tasks/values.cpp
  tasks/worst.cpp
  train/batches.cpp
  train/class_weights.cpp
  train/evaluation.cpp
  train/lbfgs.cpp
  train/loader.cpp
  train/perturbation.cpp
  train/reduction.cpp
  train/updater.cpp
  parallel.cpp)
target_link_libraries(trainhost_loops PRIVATE trainhost_parsers Boost::headers)

add_library(trainhost_host STATIC
  $<TARGET_OBJECTS:trainhost_loops>
  bench/measure.cpp
  bench/summary.cpp
  bench/thresholds.cpp
  check/assumed_devices.cpp
  check/findings.cpp
  check/layers.cpp
  check/review.cpp
  check/trial.cpp
  cli/arguments.cpp
  cli/bench_command.cpp
  cli/check_command.cpp
  cli/check_plugin_command.cpp
  cli/commands.cpp
  cli/completion.cpp
  cli/cv_command.cpp
  cli/evaluate_command.cpp
  cli/export_command.cpp
  cli/inspect_command.cpp
  cli/list_commands.cpp
  cli/predict_command.cpp
  cli/report_command.cpp
  cli/sweep_command.cpp
  cli/train_command.cpp
  conformance/cases.cpp
  conformance/checks.cpp
  conformance/exercise.cpp
  conformance/interface_checks.cpp
  conformance/loan.cpp
  conformance/memory_checks.cpp
  conformance/strict_plugin.cpp
  conformance/suite.cpp
  conformance/training_checks.cpp
  conformance/value_checks.cpp
  data/download.cpp
  data/file_content.cpp
  data/file_labels.cpp
  data/inferred_roles.cpp
  data/inspection.cpp
  data/layout.cpp
  data/matching.cpp
  data/reading.cpp
  data/roles.cpp
  data/split_lists.cpp
  data/stored_columns.cpp
  data/survey.cpp
  export/c_answers.cpp
  export/c_arena.cpp
  export/c_columns.cpp
  export/c_features.cpp
  export/c_layers.cpp
  export/c_quantized_layers.cpp
  export/c_resampling.cpp
  export/c_sources.cpp
  export/c_unit.cpp
  export/c_writer.cpp
  export/generated_examples.cpp
  export/onnx.cpp
  export/onnx_columns.cpp
  export/onnx_ops.cpp
  export/onnx_units.cpp
  export/target.cpp
  export/target_review.cpp
  plugin/crash_guard.cpp
  plugin/device.cpp
  plugin/discovery.cpp
  plugin/library.cpp
  plugin/probe.cpp
  quantize/bit_search.cpp
  quantize/rewrite.cpp
  ranks/agreement.cpp
  ranks/launch.cpp
  ranks/ranks.cpp
  ranks/shared_data.cpp
  ranks/watchdog.cpp
  report/chart.cpp
  report/facts.cpp
  report/html.cpp
  report/pages.cpp
  report/run_view.cpp
  report/target_facts.cpp
  report/task_plots.cpp
  run/checkpoint.cpp
  run/files.cpp
  run/inference.cpp
  run/log.cpp
  run/migration.cpp
  run/prediction_table.cpp
  run/recorder.cpp
  run/records.cpp
  run/run_folder.cpp
  run/splits_file.cpp
  run/state_json.cpp
  run/stored_run.cpp
  run/tensor_file.cpp
  run/weights_file.cpp
  sweep/ledger.cpp
  sweep/search.cpp
  sweep/space.cpp
  sweep/trials.cpp
  tasks/verdict.cpp
  train/announcements.cpp
  train/batch_statistics.cpp
  train/interrupt.cpp
  train/job.cpp
  train/monitor.cpp
  train/preflight.cpp
  train/progress.cpp
  train/quantization_stage.cpp
  train/recipe.cpp
  train/run.cpp
  train/schedule.cpp
  train/stopping.cpp
  train/timeline.cpp
  train/trainer.cpp
  train/transfer.cpp
  watch/mlflow.cpp
  watch/mlflow_server.cpp
  watch/profile.cpp
  watch/tensorboard.cpp
  watch/throughput.cpp
  watch/watchers.cpp
  child_process.cpp
  http.cpp)
trainhost_compile_quickly(trainhost_host)
target_link_libraries(trainhost_host
  PUBLIC trainhost_parsers
  PRIVATE Boost::process Boost::program_options CURL::libcurl)
target_compile_definitions(trainhost_host PRIVATE BOOST_DLL_USE_STD_FS)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
  TRAINHOST_VERSION="${PROJECT_VERSION}")

add_executable(trainhost main.cpp)
target_link_libraries(trainhost PRIVATE trainhost_host)
set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set_target_properties(trainhost PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin INSTALL_RPATH ${origin}/../lib/trainhost)
_trainhost_build_as_installed(trainhost)
install(TARGETS trainhost RUNTIME DESTINATION bin COMPONENT host)
_trainhost_search_only(bin/trainhost $ORIGIN/../lib/trainhost host)

# What the host loads only when it needs it. A part other than the host's has a folder of its own.
function(add_host_module name source library)
  set(part host ${ARGN})
  list(GET part -1 part)
  string(JOIN / folder lib/trainhost ${ARGN})
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE .)
  target_include_directories(${name} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES
    SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} INSTALL_RPATH ${origin})
  _trainhost_build_as_installed(${name})
  add_dependencies(trainhost ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${folder} COMPONENT ${part})
  _trainhost_search_only(${folder}/lib${name}.so $ORIGIN ${part})
endfunction()

add_host_module(trainhost_onnx export/onnx_module.cpp ONNX::onnx_proto)
add_host_module(trainhost_mat formats/mat_module.cpp ${matio_library})
add_host_module(trainhost_sound formats/sound_module.cpp "${sndfile_library};${soxr_library}")
if(Parquet_FOUND)
  # Arrow is as large as all the rest of the host.
  add_host_module(trainhost_parquet formats/parquet_module.cpp Parquet::parquet_shared parquet)
  _trainhost_bundle(lib/trainhost/parquet parquet MODULES $<TARGET_FILE:trainhost_parquet>)
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_CXX_FOUND)
  # Not bundled: the library must be that of the machine's own mpirun.
  add_host_module(trainhost_mpi ranks/mpi_module.cpp MPI::MPI_CXX)
endif()
_trainhost_bundle(lib/trainhost host EXECUTABLES $<TARGET_FILE:trainhost>
  MODULES $<TARGET_FILE:trainhost_onnx> $<TARGET_FILE:trainhost_mat> $<TARGET_FILE:trainhost_sound>)

# In the build tree these are links, so that a model added to configs/models needs no rebuild.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/trainhost)
set(data bench conformance devices.yaml models presets quickstart.yaml targets.yaml)
list(TRANSFORM data PREPEND ${PROJECT_SOURCE_DIR}/configs/)
foreach(path ${data} ${CMAKE_CURRENT_SOURCE_DIR}/export/c ${CMAKE_CURRENT_SOURCE_DIR}/cli/completion)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/share/trainhost/${name} SYMBOLIC)
  if(IS_DIRECTORY ${path})
    install(DIRECTORY ${path} DESTINATION share/trainhost COMPONENT host)
  else()
    install(FILES ${path} DESTINATION share/trainhost COMPONENT host)
  endif()
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/trainhost COMPONENT host)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
        DESTINATION share/doc/trainhost COMPONENT host)
