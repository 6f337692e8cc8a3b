#include "driver/checkpoint/adopt.h"

#include <algorithm>
#include <map>

#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::driver {
namespace {

constexpr int kDefaultLanes = 8;
constexpr const char* kRemedy =
    "run the earlier code and flags once more, and stop them with SIGTERM or --drain";

absl::Status CheckInputs(const JobState& stored, const Topology& topology) {
  const std::vector<const Node*> inputs = topology.inputs();
  const auto gone = [&inputs](const std::string& name) {
    return std::ranges::count(inputs, name, &Node::name) == 0;
  };
  for (const Node* input : inputs) {
    if (!OffsetsOf(stored.positions(), input->name).empty()) continue;
    for (const auto& [id, position] : stored.positions()) {
      if (!gone(id.input) || !Reads(input->kafka, id.partition.topic)) continue;
      return Error(Code::kFailedPrecondition,
                   "the checkpoint knows topic {0} under the input name '{1}', and '{2}' would "
                   "start it over; name the input '{1}'",
                   id.partition.topic, id.input, input->name);
    }
  }
  if (const proto::BatchPlan* plan = stored.unfinished()) {
    for (const proto::Slice& slice : plan->slices()) {
      if (!gone(slice.source().input())) continue;
      return Error(Code::kFailedPrecondition,
                   "batch {} is unfinished and reads input '{}', which this code lacks; {}",
                   plan->batch(), slice.source().input(), kRemedy);
    }
  }
  for (const proto::Slice& slice : stored.received()) {
    if (IsFromKafka(slice.source()) || !gone(slice.source().input())) continue;
    return Error(Code::kFailedPrecondition,
                 "blocks are waiting for input '{}', which this code lacks; {}",
                 slice.source().input(), kRemedy);
  }
  return absl::OkStatus();
}

}  // namespace

proto::Snapshot NewJob(const std::string& id, const Settings& settings) {
  proto::Snapshot snapshot;
  snapshot.set_job_id(id);
  snapshot.set_key_groups(kKeyGroups);
  snapshot.set_lanes(static_cast<uint32_t>(settings.lanes.value_or(kDefaultLanes)));
  return snapshot;
}

absl::StatusOr<proto::Snapshot> Adopt(const JobState& stored, const Topology& topology) {
  proto::Snapshot snapshot = stored.ToSnapshot();
  if (snapshot.key_groups() != kKeyGroups) {
    return Error(Code::kFailedPrecondition,
                 "the checkpoint has {} key groups and this program {}; use the Weir that wrote it",
                 snapshot.key_groups(), kKeyGroups);
  }
  WEIR_RETURN_IF_ERROR(CheckInputs(stored, topology));

  // An input that is back in direct mode reads those records from Kafka instead.
  EraseIf(*snapshot.mutable_received(), [inputs = topology.inputs()](const proto::Slice& slice) {
    const auto input = std::ranges::find(inputs, slice.source().input(), &Node::name);
    return input == inputs.end() || (*input)->receivers == 0;
  });

  // Open lanes may hold part of a batch, or rows that are not yet visible. That stays true of an
  // output that is missing from this code, so its layout is kept in case it comes back.
  auto& layouts = *snapshot.mutable_output_layouts();
  if (!stored.lanes_open()) layouts.clear();
  const std::map<std::string, std::string> outputs = topology.OutputLayouts();
  const auto is_new = [&layouts](const auto& output) { return !layouts.contains(output.first); };
  for (const auto& [name, layout] : layouts) {
    if (outputs.contains(name)) continue;
    if (std::ranges::any_of(outputs, is_new)) {
      return Error(Code::kFailedPrecondition,
                   "output '{}' was left half-written, and looks renamed; {}", name, kRemedy);
    }
    LogWarning("output '{}' is gone, and was left half-written; its last rows may stay hidden",
               name);
  }
  for (const auto& [name, layout] : outputs) {
    const std::string& before = layouts.insert({name, layout}).first->second;
    if (before == layout) continue;
    return Error(Code::kFailedPrecondition,
                 "output '{}' is now partitioned as {}, and was left half-written as {}; {}", name,
                 layout, before, kRemedy);
  }
  snapshot.set_lanes(topology.lanes());
  return snapshot;
}

}  // namespace weir::driver
