#include "driver/http/receiver_health.h"

#include <algorithm>

namespace weir::driver {
namespace {

constexpr absl::Duration kLeastProbation = absl::Seconds(5);
constexpr absl::Duration kMostProbation = absl::Seconds(30);

}  // namespace

ReceiverHealth::Receiver* ReceiverHealth::Find(int64_t run) {
  for (auto& [id, receiver] : receivers_) {
    if (receiver.run == run) return &receiver;
  }
  return nullptr;
}

void ReceiverHealth::OnOrders(const proto::ReceiverOrders& orders, absl::Time now) {
  for (const proto::ReceiverOrders::Run& run : orders.runs()) {
    Receiver& receiver = receivers_[{run.input(), run.index()}];
    if (std::exchange(receiver.run, run.number()) == run.number()) continue;
    if (now - receiver.started >= receiver.probation) receiver.error.clear();
    receiver.started = now;
  }
}

void ReceiverHealth::OnBlock(const proto::BlockReport& block) {
  if (Receiver* receiver = Find(block.block().run())) receiver->error.clear();
}

void ReceiverHealth::OnEnded(const proto::ReceiverEnded& ended, absl::Time now) {
  Receiver* receiver = Find(ended.run());
  if (receiver == nullptr) return;
  const absl::Duration lasted = now - std::exchange(receiver->started, absl::InfiniteFuture());
  receiver->error = ended.code() == 0 ? "" : ended.error();
  receiver->probation = std::clamp(2 * lasted, kLeastProbation, kMostProbation);
}

std::string ReceiverHealth::ErrorOf(const std::string& input, int index, absl::Time now) const {
  const auto found = receivers_.find({input, index});
  if (found == receivers_.end()) return "";
  const Receiver& receiver = found->second;
  return now - receiver.started < receiver.probation ? receiver.error : "";
}

}  // namespace weir::driver
