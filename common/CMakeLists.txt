weir_library(weir_common
  blocks.cc
  config_file.cc
  file.cc
  hash.cc
  http.cc
  input_timing.cc
  launch.cc
  log.cc
  metrics.cc
  net.cc
  process.cc
  record.cc
  rpc/credentials.cc
  rpc/grpc_control.cc
  rpc/grpc_peer.cc
  rpc/grpc_setup.cc
  status.cc
  stop_signal.cc
  storage/checkpoint_storage.cc
  storage/folder.cc
  storage/s3/bucket.cc
  storage/s3/client.cc
  storage/s3/config.cc
  storage/s3/credentials.cc
  storage/s3/http.cc
  storage/s3/profile.cc
  storage/s3/refusal.cc
  storage/s3/session.cc
  storage/s3/signature.cc
  storage/s3/upload.cc
  storage/s3/xml.cc
  storage/storage.cc
  tls.cc
  topology.cc)
target_compile_definitions(weir_common PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir_common PUBLIC
  weir_headers weir_proto absl::strings absl::synchronization fmt::fmt spdlog::spdlog
  PkgConfig::weir_hashes PkgConfig::weir_openssl PkgConfig::weir_http
  nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::weir_curl PkgConfig::weir_xml)
