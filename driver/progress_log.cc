#include "driver/progress_log.h"

#include <spdlog/details/log_msg.h>
#include <spdlog/sinks/rotating_file_sink.h>

#include <map>
#include <memory>

#include "common/status.h"
#include "driver/batch_json.h"

namespace weir::driver {
namespace {

constexpr size_t kRotateBytes = size_t{256} << 20;

std::string ProgressLine(const BatchReport& report) {
  Json inputs = Json::array();
  std::map<std::string, size_t> blocks;
  for (const InputReport& input : report.inputs) {
    Json task = {{"block", input.block}};
    if (input.block.empty()) {
      task = ToJson(input.range);
    } else if (const auto [it, added] = blocks.try_emplace(input.block, inputs.size()); !added) {
      inputs[it->second]["records"].get_ref<int64_t&>() += input.records;
      continue;
    }
    task.update({{"records", input.records}, {"host", input.host}, {"executor", input.executor}});
    inputs.push_back(std::move(task));
  }
  Json line = ToJson(report);
  line["inputs"] = std::move(inputs);
  return line.dump();
}

}  // namespace

absl::StatusOr<std::function<void(const BatchReport&)>> OpenProgressLog(const std::string& path) {
  std::shared_ptr<spdlog::sinks::rotating_file_sink_st> file;
  try {
    file = std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kRotateBytes, 1);
  } catch (const spdlog::spdlog_ex& error) {
    return Error(Code::kInvalidArgument, "--progress_log: {}", error.what());
  }
  file->set_pattern("%v");
  return [file](const BatchReport& report) {
    file->log({"", spdlog::level::info, ProgressLine(report)});
    file->flush();
  };
}

}  // namespace weir::driver
