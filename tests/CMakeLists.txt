include(GoogleTest)

# The C++ in the docs, as one source.
file(GLOB docs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT snippets.cc
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${docs} > snippets.cc
  DEPENDS snippets.awk ${docs})

set(fuzz_targets
  fuzz/avro_target.cc fuzz/json_columns_target.cc fuzz/protobuf_target.cc fuzz/targets.cc)

add_executable(weir-unit-tests
  snippets.cc
  api/bad_records_test.cc
  api/bad_rows_test.cc
  api/building_test.cc
  api/codec_test.cc
  api/command_line_test.cc
  api/counter_test.cc
  api/event_time_test.cc
  api/job_test.cc
  api/join_model_test.cc
  api/joins_test.cc
  api/json_struct_test.cc
  api/json_test.cc
  api/model_test.cc
  api/process_test.cc
  api/ranking_test.cc
  api/saved_state_test.cc
  api/spark_operators_test.cc
  api/state_test.cc
  api/text_test.cc
  api/windows_test.cc
  api/write_test.cc
  common/launch_test.cc
  common/rpc_test.cc
  common/storage_test.cc
  connectors/file_sink_test.cc
  connectors/kafka_fencing_test.cc
  connectors/partitioned_files_test.cc
  connectors/struct_formats_test.cc
  connectors/topic_router_test.cc
  driver/batch_run_test.cc
  driver/block_tracker_test.cc
  driver/checkpoint_test.cc
  driver/coordinator_test.cc
  driver/deleted_topics_test.cc
  driver/executor_estimate_test.cc
  driver/input_watcher_test.cc
  driver/lane_fold_test.cc
  driver/lease_test.cc
  driver/monitor_test.cc
  driver/offset_planner_test.cc
  driver/placement_test.cc
  driver/rate_test.cc
  driver/sessions_test.cc
  driver/two_phase_outputs_test.cc
  driver/verdict_test.cc
  executor/blocks_test.cc
  executor/lane_checks_test.cc
  executor/lane_table_test.cc
  executor/state_test.cc
  fuzz/fuzz_test.cc
  ${fuzz_targets}
  kafka/config_test.cc
  kafka/errors_test.cc
  kafka/fetch_size_test.cc
  kafka/group_store_test.cc
  kafka/metadata_test.cc
  kafka/partition_queue_test.cc
  kafka/record_decoder_test.cc
  kafka/sasl_test.cc)
target_link_libraries(weir-unit-tests PRIVATE
  weir::formats weir::testing weir_columns weir_driver weir_executor GTest::gmock_main)
target_include_directories(weir-unit-tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(weir-unit-tests PRIVATE WEIR_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# So that a test can stop a file sink at each of its steps.
target_link_options(weir-unit-tests PRIVATE -Wl,--wrap=rename)
# Optimising them would take longer than running them.
target_compile_options(weir-unit-tests PRIVATE -O0)
set_source_files_properties(snippets.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
gtest_discover_tests(weir-unit-tests TEST_FILTER "-Spark*" DISCOVERY_MODE PRE_TEST)
gtest_discover_tests(weir-unit-tests TEST_FILTER "Spark*" DISCOVERY_MODE PRE_TEST
  PROPERTIES LABELS spark)

# weir_layer_test(NAME SOURCE HEADER): the check of dependencies must refuse that one include.
function(weir_layer_test name source header)
  set(tree ${CMAKE_CURRENT_BINARY_DIR}/layers/${name})
  file(WRITE ${tree}/${source} "#include \"${header}\"\n")
  file(WRITE ${tree}/connectors/include/weir/kafka_sink.h "")
  add_test(NAME Layers.${name}
    COMMAND ${CMAKE_COMMAND} -DROOT=${tree} -P ${PROJECT_SOURCE_DIR}/cmake/layers.cmake)
  set_tests_properties(Layers.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${source} includes")
endfunction()
weir_layer_test(Upward common/a.cc kafka/client/cluster.h)
weir_layer_test(Sideways driver/a.cc executor/worker.h)
weir_layer_test(WithinAFolder driver/checkpoint/a.cc driver/input/inputs.h)
weir_layer_test(PublicHeader api/a.cc weir/kafka_sink.h)
weir_layer_test(Librdkafka kafka/reader/a.cc librdkafka/rdkafka.h)

# weir_mistake_test(NAME SENTENCE): with that mistake in mistakes.cc, the first error must say so.
function(weir_mistake_test name sentence)
  add_test(NAME Mistakes.${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -Wfatal-errors
    -D${name} -I${PROJECT_SOURCE_DIR}/api/include -I${PROJECT_SOURCE_DIR}/common/include
    ${CMAKE_CURRENT_SOURCE_DIR}/api/mistakes.cc)
  set_tests_properties(Mistakes.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: static.assert[^\n]*${sentence}")
endfunction()
weir_mistake_test(MAP "function must take this stream.s row")
weir_mistake_test(FLAT_MAP "needs FlatMap<Result>")
weir_mistake_test(REDUCE "return the new total")
weir_mistake_test(EVENT_TIME "use absl::ToUnixMillis")

add_library(weir_slow_exit MODULE connectors/slow_exit_plugin.cc)
target_link_libraries(weir_slow_exit PRIVATE PkgConfig::weir_rdkafka)
add_dependencies(weir-unit-tests weir_slow_exit weir_layers)
set_source_files_properties(connectors/kafka_fencing_test.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS WEIR_SLOW_EXIT_PLUGIN="$<TARGET_FILE:weir_slow_exit>")

# Only the fuzz preset links it. The others compile it, for the linter.
add_library(weir_fuzz_main OBJECT fuzz/main.cc)
target_include_directories(weir_fuzz_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weir_fuzz_main PUBLIC weir_common)
if(WEIR_FUZZ)
  add_executable(weir-fuzz ${fuzz_targets})
  target_link_libraries(weir-fuzz PRIVATE
    weir_fuzz_main weir::formats weir_columns weir_driver weir_executor -fsanitize=fuzzer)
endif()

add_library(weir_c11_threads OBJECT c11_threads.cc)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=thread")
  target_link_libraries(weir_common INTERFACE $<BUILD_INTERFACE:$<TARGET_OBJECTS:weir_c11_threads>>)
endif()

# The tests build the starter project by itself. This is for the linter.
add_library(weir_starter OBJECT EXCLUDE_FROM_ALL
  ../examples/starter/job.cc ../examples/starter/job_test.cc ../examples/starter/main.cc)
target_link_libraries(weir_starter PRIVATE weir::testing)

add_executable(weir-simulation
  sim/checks.cc sim/fibers.cc sim/model_bucket.cc sim/model_driver.cc sim/model_executor.cc
  sim/model_state.cc sim/simulation.cc)
target_link_libraries(weir-simulation PRIVATE weir weir_driver weir_executor absl::flags_parse)
target_include_directories(weir-simulation PRIVATE ${PROJECT_SOURCE_DIR})
add_test(NAME Simulation COMMAND weir-simulation --seeds=1000)

add_executable(weir-test-job
  integration/sink_scenarios.cc integration/state_scenarios.cc integration/test_job.cc)
target_link_libraries(weir-test-job PRIVATE weir::postgres absl::strings)

add_library(weir_clock_shim MODULE chaos/clock_shim.cc)
set_target_properties(weir_clock_shim PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(weir-bucket-tool integration/bucket_tool.cc)
target_link_libraries(weir-bucket-tool PRIVATE weir_common)
target_include_directories(weir-bucket-tool PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(weir-bucket-tool PRIVATE -O0)

add_executable(weir-bare-loop bench/bare_loop.cc)
target_link_libraries(weir-bare-loop PRIVATE weir_api weir_kafka absl::flat_hash_map absl::flags_parse)
target_include_directories(weir-bare-loop PRIVATE ${PROJECT_SOURCE_DIR})

add_executable(weir-floor-loop bench/floor_loop.cc)
target_link_libraries(weir-floor-loop PRIVATE PkgConfig::weir_hashes PkgConfig::weir_codecs)

add_executable(weir-crowd bench/crowd.cc)
target_link_libraries(weir-crowd PRIVATE weir weir_common)
target_include_directories(weir-crowd PRIVATE ${PROJECT_SOURCE_DIR})

add_executable(weir-bench-joins bench/joins.cc)
target_link_libraries(weir-bench-joins PRIVATE weir::weir)

add_executable(weir-bench-actions bench/actions.cc)
target_link_libraries(weir-bench-actions PRIVATE weir::weir)
