#include "driver/progress_log.h"

#include <spdlog/details/log_msg.h>
#include <spdlog/sinks/rotating_file_sink.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/status.h"

namespace weir::driver {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 20;

double Milliseconds(absl::Duration duration) {
  return static_cast<double>(absl::ToInt64Microseconds(duration)) / 1000;
}

std::string ToJson(const BatchReport& report) {
  using Json = nlohmann::ordered_json;
  Json inputs = Json::array();
  std::map<std::string, size_t> blocks;
  for (const InputReport& input : report.inputs) {
    Json task = {{"block", input.block}};
    if (input.block.empty()) {
      task = {{"topic", input.range.source.topic},
              {"partition", input.range.source.partition.value()},
              {"from", input.range.from.value()},
              {"until", input.range.until.value()}};
    } else if (const auto [it, added] = blocks.try_emplace(input.block, inputs.size()); !added) {
      inputs[it->second]["records"].get_ref<int64_t&>() += input.records;
      continue;
    }
    task.update({{"records", input.records}, {"host", input.host}, {"executor", input.executor}});
    inputs.push_back(std::move(task));
  }
  return Json{
      {"batch", report.id.value()},
      {"time_ms", absl::ToUnixMillis(report.time)},
      {"records", report.records},
      {"scheduling_ms", Milliseconds(report.scheduling_delay)},
      {"processing_ms", Milliseconds(report.processing_time)},
      {"watermark_ms", report.watermark ? Json(absl::ToUnixMillis(*report.watermark)) : Json()},
      {"late_rows", report.late_rows},
      {"lost_offsets", report.lost_offsets},
      {"bad_records", report.bad_records},
      {"inputs", std::move(inputs)}}
      .dump();
}

}  // namespace

absl::StatusOr<std::function<void(const BatchReport&)>> OpenProgressLog(const std::string& path) {
  std::shared_ptr<spdlog::sinks::rotating_file_sink_st> file;
  try {
    file = std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kMaxFileBytes, 1);
  } catch (const spdlog::spdlog_ex& error) {
    return Error(Code::kInvalidArgument, "--progress_log: {}", error.what());
  }
  file->set_pattern("%v");
  return [file](const BatchReport& report) {
    file->log({"", spdlog::level::info, ToJson(report)});
    file->flush();
  };
}

}  // namespace weir::driver
