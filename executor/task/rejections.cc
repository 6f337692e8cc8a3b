#include "executor/task/rejections.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>
#include "common/log.h"
#include "common/status.h"

namespace weir::executor {

Rejections::Rejections(const Task& task, const OperatorChain& operators,
                       const InputPosition& position, TaskHealth& health)
    : task_(task),
      position_(position),
      health_(health),
      records_(task.scope->policies, task.stage().input ? operators.ChildrenOfRoot(1)
                                                        : std::vector<internal::Operator*>()),
      rows_(task.scope->policies, task.session().topology, task.stage(), task.batch->id,
            operators.ChildrenOfRoot(internal::kBadRowsPort)) {}

void Rejections::OnRefused(NodeId output, const internal::RowText& row, std::string_view why) {
  if (position_.record == nullptr) return RejectOriginOrRow(output, nullptr, row, why);
  const BadRecords::Origin origin = Passing();
  RejectOriginOrRow(output, &origin, row, why);
}

void Rejections::OnBeginWrite(NodeId sink, LaneWriter* writer) {
  const bool letters = task_.session().topology.node(sink).takes_dead_letters();
  letters_are_committed_ |= letters && writer == nullptr;
  if (auto* bulk = dynamic_cast<BulkWriter*>(writer)) {
    const bool copies = !letters && task_.scope->policies.on_bad_record == OnBadRecord::kDeadLetter;
    bulk_.emplace(sink, Bulk{BulkOrigins(*bulk), copies});
  }
}

void Rejections::OnBulkRefused(NodeId sink, int64_t number, std::string_view row,
                               std::string_view why) {
  Bulk& bulk = bulk_.at(sink);
  ++bulk.refused;
  bulk.last_reason = why;
  std::optional<BadRecords::Origin> origin = bulk.origins.Find(number);
  if (origin) {
    const proto::Source& source = task_.slice(origin->slice).source();
    origin->record.topic = source.topic();
    origin->record.partition = PartitionId(source.partition());
  }
  RejectOriginOrRow(sink, origin ? &*origin : nullptr, {std::nullopt, std::string(row)}, why);
  if (!letters_are_committed_ || !origin) return;
  LogWarning(
      "{} offset {} is left out, and has a dead letter only if an earlier attempt at batch {} was "
      "refused it too: {}",
      TopicPartition{std::string(origin->record.topic), origin->record.partition},
      origin->record.offset, task_.batch->id, why);
}

absl::Status Rejections::CheckNotAllRefused(NodeId sink) const {
  constexpr int64_t kTooMany = 10;
  const auto found = bulk_.find(sink);
  if (!reads_input_ || found == bulk_.end() ||
      task_.scope->policies.on_bad_row != OnBadRecord::kFail) {
    return absl::OkStatus();
  }
  const Bulk& bulk = found->second;
  if (bulk.refused < std::max(kTooMany, bulk.origins.rows())) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "it refused all {} of its rows, so none is left out: {}; mend the output, or if the "
               "rows are at fault, also pass --on_bad_row=skip or dead_letter",
               bulk.refused, bulk.last_reason);
}

void Rejections::Report(proto::TaskResult& result) const {
  for (int i = 0; i < result.slices_size(); ++i) {
    result.mutable_slices(i)->set_bad_records(records_.CountIn(i));
  }
  result.set_bad_rows(rows_.count());
  result.set_bad_example(rows_.count() > 0 ? rows_.first() : records_.first());
  if (!task_.spec.outputs_off()) rows_.Announce();
}

// The record that is passing through, with a topic's name that outlasts the task.
BadRecords::Origin Rejections::Passing() const {
  BadRecords::Origin origin{position_.slice, position_.record->internal_data()};
  origin.record.topic = task_.slice(origin.slice).source().topic();
  return origin;
}

void Rejections::Reject(const BadRecords::Origin& origin, const absl::Status& why) {
  if (!health_.failure().ok()) return;
  health_.Fail(records_.Reject(origin, why));
  if (health_.failure().ok()) return;
  health_.BlameRecord({std::string(origin.record.topic), origin.record.partition},
                      origin.record.offset,
                      task_.scope->policies.on_bad_record == OnBadRecord::kFail);
}

// `origin` is null if the row belongs to no one record.
void Rejections::RejectOriginOrRow(NodeId output, const BadRecords::Origin* origin,
                                   const internal::RowText& row, std::string_view why) {
  if (task_.session().topology.node(output).takes_dead_letters()) {
    return health_.Fail(Error(Code::kUnknown, "cannot send a dead letter: {}", why));
  }
  if (origin == nullptr) return health_.Fail(rows_.Reject(output, row, why));
  Reject(*origin, Error(Code::kOutOfRange, "output '{}' refused the row {}: {}",
                        task_.session().topology.node(output).name, Excerpt(row.row), why));
}

}  // namespace weir::executor
