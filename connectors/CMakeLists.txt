# What a job links: the API, with the connectors that need no further library.
weir_library(weir
  entry/main.cc
  files/file_lane.cc
  files/file_set.cc
  files/file_sink.cc
  files/hidden_files.cc
  files/json_object.cc
  files/partition_folder.cc
  files/single_file.cc
  kafka/kafka_sink.cc
  kafka/native_writer.cc
  kafka/rdkafka_writer.cc
  kafka/topic_router.cc)
target_link_libraries(weir PUBLIC weir_api PRIVATE weir_kafka)
add_library(weir::weir ALIAS weir)

weir_library(weir_formats
  formats/avro/avro.cc
  formats/avro/decode.cc
  formats/avro/defaults.cc
  formats/avro/encode.cc
  formats/avro/mapping.cc
  formats/avro/plan.cc
  formats/avro/schema.cc
  formats/debezium.cc
  formats/json.cc
  formats/json_connect.cc
  formats/json_decoder.cc
  formats/json_encoder.cc
  formats/json_misfit.cc
  formats/json_numbers.cc
  formats/protobuf/descriptors.cc
  formats/protobuf/files.cc
  formats/protobuf/infer.cc
  formats/protobuf/layout.cc
  formats/protobuf/plan.cc
  formats/protobuf/protobuf.cc
  formats/protobuf/reader.cc
  formats/protobuf/schema.cc
  formats/protobuf/schema_text.cc
  formats/protobuf/values.cc
  formats/protobuf/writer.cc
  formats/raw.cc
  formats/registry.cc
  formats/schema_registry.cc
  formats/struct_columns.cc
  formats/structs.cc)
target_link_libraries(weir_formats
  PUBLIC weir_api PRIVATE weir_columns weir_common PkgConfig::weir_curl)
add_library(weir::formats ALIAS weir_formats)

weir_library(weir_postgres
  postgres/postgres_connection.cc
  postgres/postgres_narrowing.cc
  postgres/postgres_offset_store.cc
  postgres/postgres_sink.cc)
target_link_libraries(weir_postgres PUBLIC weir PkgConfig::weir_libpq PRIVATE weir_common)
add_library(weir::postgres ALIAS weir_postgres)

weir_library(weir_testing entry/test_job.cc)
target_link_libraries(weir_testing PUBLIC weir PRIVATE weir_test_kit weir_driver weir_executor)
add_library(weir::testing ALIAS weir_testing)
