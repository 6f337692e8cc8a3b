// Loads a real driver with many executors that do no work. `weir-crowd driver ...` is the driver of
// a job with one shuffle, and `weir-crowd crowd HOST:PORT N` dials it N times. Each stream answers
// its tasks at once, as if they had written to every partition of the shuffle.

#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "api/job.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/rpc/control.h"
#include "common/status.h"
#include "common/topology.h"
#include "connectors/kafka/dead_letters.h"
#include "weir/weir.h"

namespace weir {
namespace {

constexpr uint64_t kBucketBytes = 10'000;

void CountValues(Job& job) {
  job.Kafka()
      .Map([](const Record& record) { return record.value(); })
      .CountByValue()
      .Write("counts", ConsoleSink());
}

void Pretend(const Topology& topology, const proto::Task& task, proto::TaskResult& result) {
  result.set_attempt(task.attempt());
  result.set_busy_us(50'000);  // Long enough to be worth spreading out.
  for (int i = 0; i < task.slices_size(); ++i) result.add_slices()->set_records(1);
  for (const NodeId id : topology.stages()[task.stage()].nodes) {
    if (!topology.node(id).is<ShuffleWriteNode>()) continue;
    proto::TaskResult::Shuffle& shuffle = *result.add_shuffles();
    shuffle.set_shuffle(id);
    shuffle.mutable_bucket_sizes()->Resize(static_cast<int>(topology.Partitions(id)), kBucketBytes);
  }
}

absl::Status Attend(const Endpoint& driver, const Graph& graph, const std::string& build,
                    int number) {
  std::shared_ptr<rpc::DriverLink> link;
  for (int tries = 0; link == nullptr && tries < 30; ++tries) {
    link = rpc::DialDriver(driver, {}, absl::Minutes(10));
  }
  proto::ToDriver report;
  proto::ToExecutor order;
  report.mutable_hello()->set_build(build);
  if (link != nullptr) link->Send(report);
  if (link == nullptr || !link->Read(order)) return absl::UnavailableError("no driver answers");
  WEIR_ASSIGN_OR_RETURN(const Topology topology, Topology::Create(graph, order.welcome().lanes()));
  proto::Ready& ready = *report.mutable_ready();
  ready.set_graph(Fingerprint(topology.Describe()));
  ready.set_host(fmt::format("host-{}.invalid", number));
  ready.set_address(ready.host() + ":7078");
  ready.set_slots(1);
  link->Send(report);
  while (link->Read(order)) {
    report.Clear();
    for (const proto::Task& task : order.launch().tasks()) {
      Pretend(topology, task, *report.add_results());
    }
    if (order.ask_usage()) report.mutable_usage();
    if (order.ask_usage() || !report.results().empty()) link->Send(report);
  }
  return absl::OkStatus();
}

absl::Status RunCrowd(const std::string& address, int count) {
  WEIR_ASSIGN_OR_RETURN(const Endpoint driver, Endpoint::Parse(address));
  WEIR_ASSIGN_OR_RETURN(
      const JobDefinition job,
      DefineJob({{"brokers", "unused"}, {"topics", "unused"}}, CountValues, KafkaDeadLetters));
  const std::string build = FilesFingerprint({"/proc/self/exe"});
  std::vector<std::jthread> executors;
  for (int number = 0; number < count; ++number) {
    executors.emplace_back([&, number] {
      const absl::Status status = Attend(driver, job.graph, build, number);
      if (!status.ok()) LogWarning("executor {}: {}", number, status);
    });
    absl::SleepFor(absl::Milliseconds(5));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  if (argc != 4 || std::string_view(argv[1]) != "crowd") {
    return weir::Main(argc, argv, weir::CountValues);
  }
  const absl::Status status =
      weir::RunCrowd(argv[2], static_cast<int>(std::strtol(argv[3], nullptr, 10)));
  if (!status.ok()) weir::LogLine(weir::Severity::kError, weir::ToText(status));
  return status.ok() ? 0 : 1;
}
