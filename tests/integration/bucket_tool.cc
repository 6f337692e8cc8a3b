// Lets test_bucket.py call the S3 client. Each line of input is a call as JSON, and gets one line
// of output with its code, its message and its value.

#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "common/log.h"
#include "common/status.h"
#include "common/storage/s3/bucket.h"
#include "common/storage/s3/config.h"

namespace weir {
namespace {

using Json = nlohmann::json;

Json Answer(const Json& call);

// The addresses that those variables lead to. It contacts none of them.
absl::StatusOr<Json> Resolve(const Json& call) {
  WEIR_ASSIGN_OR_RETURN(const s3::Config config, s3::ReadConfig(call.at("variables")));
  return Json{{"bucket", s3::BucketAddress(config, call.at("bucket")).url()},
              {"region", config.region},
              {"source", config.source.name},
              {"source_url", config.source.url}};
}

// Runs each list of calls on a thread of its own.
Json Together(const Json& lists) {
  std::vector<std::future<Json>> threads;
  for (const Json& calls : lists) {
    threads.push_back(std::async(std::launch::async, [&calls] {
      Json answers = Json::array();
      for (const Json& call : calls) answers.push_back(Answer(call));
      return answers;
    }));
  }
  Json answers = Json::array();
  for (auto& thread : threads) answers.push_back(thread.get());
  return answers;
}

absl::StatusOr<Json> Run(const Json& call) {
  const std::string op = call.at("op");
  if (op == "resolve") return Resolve(call);
  if (op == "together") return Together(call.at("lists"));

  const std::string flag = call.at("gives_up_at");
  WEIR_ASSIGN_OR_RETURN(
      const std::unique_ptr<Storage> storage,
      OpenBucket(call.at("url"), {absl::Seconds(call.at("outage_limit").get<double>()),
                                  [&flag] { return std::filesystem::exists(flag); }}));
  const std::string name = call.value("name", "");
  if (op == "prepare") WEIR_RETURN_IF_ERROR(storage->Prepare());
  if (op == "delete") WEIR_RETURN_IF_ERROR(storage->Delete(name));
  if (op == "put") {
    std::ifstream file(call.at("file").get<std::string>(), std::ios::binary);
    std::string piece(300'000, '\0');
    WEIR_RETURN_IF_ERROR(storage->PutIfAbsent(name, [&] {
      file.read(piece.data(), std::ssize(piece));
      return std::string_view(piece.data(), static_cast<size_t>(file.gcount()));
    }));
  }
  if (op == "get") {
    WEIR_ASSIGN_OR_RETURN(const std::string bytes,
                          storage->Get(name, call.at("start"), call.at("size")));
    std::ofstream(call.at("file").get<std::string>(), std::ios::binary) << bytes;
    return Json(bytes.capacity());
  }
  if (op == "list") {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, storage->List());
    return Json(names);
  }
  return Json(storage->Locate(name));
}

Json Answer(const Json& call) {
  const absl::StatusOr<Json> result = Run(call);
  return {{"code", absl::StatusCodeToString(result.status().code())},
          {"message", ToText(result.status())},
          {"value", result.ok() ? *result : Json()}};
}

}  // namespace
}  // namespace weir

// NOLINTNEXTLINE(bugprone-exception-escape): a malformed call should end it.
int main() {
  weir::ConfigureLog("bucket", weir::Severity::kInfo);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << weir::Answer(weir::Json::parse(line)) << '\n' << std::flush;
  }
}
