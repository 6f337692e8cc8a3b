#include "api/state/saved_state.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <vector>

#include "absl/strings/str_join.h"
#include "api/state/cell_layouts.h"
#include "api/state/value_json.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"
#include "executor/state/state_file.h"

namespace weir {
namespace {

constexpr size_t kPrintBytes = 64 << 10;

using KeyVisitor = std::function<absl::Status(std::span<const internal::StateCell>)>;

// The key groups [first, end).
struct GroupRange {
  bool Overlaps(const proto::StateFile& file) const {
    return file.first_group() < end && file.end_group() > first;
  }

  uint32_t first = 0;
  uint32_t end = 0;
};

// Each lane is a part, or several if its files are large.
std::vector<GroupRange> PartsOf(const proto::State& state, uint64_t part_bytes) {
  std::set<uint32_t> cuts = {kKeyGroups};
  for (const proto::StateFile& file : state.files()) {
    cuts.insert(std::min(file.end_group(), kKeyGroups));
  }
  std::vector<GroupRange> parts;
  uint32_t first = 0;
  for (const uint32_t end : cuts) {
    uint64_t bytes = 0;
    for (const proto::StateFile& file : state.files()) {
      if (GroupRange{first, end}.Overlaps(file)) bytes += file.size();
    }
    const auto step =
        static_cast<uint32_t>(std::max<uint64_t>((end - first) / (bytes / part_bytes + 1), 1));
    for (; first < end; first = parts.back().end) {
      parts.push_back({first, std::min(first + step, end)});
    }
  }
  return parts;
}

absl::Status VisitPart(Storage& storage, const proto::State& state, GroupRange groups,
                       const KeyVisitor& visit) {
  executor::StateLane lane(groups.first, groups.end, /*saved=*/false);
  for (const proto::StateFile& file : state.files()) {
    if (!groups.Overlaps(file)) continue;
    WEIR_RETURN_IF_ERROR(
        executor::ReadStateFile(storage, file.name(), file.size(), lane, absl::OkStatus));
  }
  absl::Status status;
  std::vector<internal::StateCell> cells;
  const auto end_key = [&] {
    if (status.ok() && !cells.empty()) status = visit(cells);
    cells.clear();
  };
  lane.ForEach(std::nullopt, [&](const internal::StateCell& cell) {
    if (!cells.empty() && cells.front().key != cell.key) end_key();
    cells.push_back(cell);
  });
  end_key();
  return status;
}

absl::Status NoSuchState(const std::string& name, const driver::JobProgress& progress) {
  std::set<std::string> names;
  for (const auto& [known, state] : progress.states()) names.insert(known);
  return Error(Code::kInvalidArgument, "{}; the checkpoint has {}",
               name.empty() ? "give --state=NAME" : "there is no state '" + name + "'",
               names.empty() ? "none" : absl::StrJoin(names, ", "));
}

// The ways in which the key that the user means may be printed.
std::set<std::string> Spellings(const std::string& key, bool is_string) {
  std::set<std::string> spellings = {internal::BytesAsJson(key)};
  const auto parsed = nlohmann::ordered_json::parse(key, nullptr, /*allow_exceptions=*/false);
  if (!is_string && !parsed.is_discarded()) spellings.insert({key, parsed.dump()});
  return spellings;
}

absl::Status PrintKeys(const StateQuery& query, Storage& storage, const proto::State& state,
                       const std::function<absl::Status(std::string_view)>& print) {
  if (driver::IsTwoPhase(state)) {
    return Error(Code::kInvalidArgument, "'{}' is an output, and has no keys to show", query.state);
  }
  const internal::TypeParts type(state.type().begin(), state.type().end());
  const auto key_json = KeyLayout(type);
  const CellsToJson value_json = CellLayout(type);
  const bool string_keys = type.at("key") == "string";
  const std::set<std::string> wanted = Spellings(query.key.value_or(""), string_keys);
  std::vector<GroupRange> parts = PartsOf(state, query.part_bytes);
  if (query.key && string_keys) parts = {{GroupOfKey(*query.key), GroupOfKey(*query.key) + 1}};

  std::string lines;
  int64_t shown = 0;
  const KeyVisitor show = [&](std::span<const internal::StateCell> cells) {
    const std::string key = key_json(cells.front().key);
    if (query.key && !wanted.contains(key)) return absl::OkStatus();
    const std::string value = value_json(cells);
    ++shown;
    lines += fmt::format("{{\"key\":{},\"value\":{}}}\n", key, value);
    return lines.size() < kPrintBytes ? absl::OkStatus() : print(std::exchange(lines, {}));
  };
  for (const GroupRange part : parts) WEIR_RETURN_IF_ERROR(VisitPart(storage, state, part, show));
  if (query.key && shown == 0) {
    LogWarning("state '{}' has no key {}; its keys are of the type: {}", query.state, *query.key,
               type.at("key"));
  }
  return print(lines);
}

}  // namespace

absl::StatusOr<int64_t> CountSavedKeys(const driver::PinnedCheckpoint& pinned,
                                       const std::string& state) {
  const auto found = pinned.progress.states().find(state);
  if (found == pinned.progress.states().end()) return NoSuchState(state, pinned.progress);
  int64_t keys = 0;
  for (const GroupRange part : PartsOf(found->second, StateQuery().part_bytes)) {
    WEIR_RETURN_IF_ERROR(VisitPart(*pinned.state, found->second, part, [&keys](auto /*cells*/) {
      ++keys;
      return absl::OkStatus();
    }));
  }
  return keys;
}

absl::Status ShowState(const StateQuery& query,
                       const std::function<absl::Status(std::string_view lines)>& print) {
  WEIR_ASSIGN_OR_RETURN(const driver::PinnedCheckpoint pinned,
                        driver::PinCheckpoint(query.checkpoint, query.state));
  const driver::JobProgress& progress = pinned.progress;
  const auto found = progress.states().find(query.state);
  if (found == progress.states().end()) return NoSuchState(query.state, progress);
  if (!found->second.saved()) {
    LogWarning("state '{}' has not been saved yet; the job saves it every --snapshot_interval",
               query.state);
    return absl::OkStatus();
  }
  LogInfo("state '{}' as of batch {}; the last committed batch is {}", query.state,
          progress.snapshot_batch(), progress.committed_batch());
  return Annotate(
      CatchExceptions([&] { return PrintKeys(query, *pinned.state, found->second, print); }),
      "state '" + query.state + "'");
}

}  // namespace weir
