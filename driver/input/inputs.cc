#include "driver/input/inputs.h"

#include <utility>

#include "common/log.h"
#include "common/status.h"
#include "driver/input/offset_saver.h"
#include "driver/input/start_warnings.h"
#include "kafka/clients.h"

namespace weir::driver {
namespace {

constexpr absl::Duration kRetryDelay = absl::Milliseconds(100);
// For a job that has never run, no answer is more likely a wrong address than an outage.
constexpr absl::Duration kFirstContactLimit = absl::Seconds(15);

}  // namespace

struct Inputs::Input {
  Input(const KafkaOptions& options, const WatchOptions& watch,
        std::unique_ptr<kafka::Cluster> cluster)
      : name(options.name), watcher(options, watch, std::move(cluster)) {}

  std::string name;
  InputWatcher watcher;
  std::list<OffsetSaver> savers;
};

Inputs::Inputs(Options options, const Topology& topology)
    : options_(std::move(options)), topology_(topology) {}

Inputs::~Inputs() = default;

absl::Status Inputs::Start(const JobProgress& progress, Latch& stop) {
  for (const Node* input : topology_.inputs()) {
    if (input->reads_kafka())
      WEIR_RETURN_IF_ERROR(Start(input->as<InputNode>().kafka, progress, stop));
  }
  return absl::OkStatus();
}

absl::Status Inputs::Start(const KafkaOptions& options, const JobProgress& progress, Latch& stop) {
  const Positions& checkpoint = progress.positions();
  WatchOptions watch = options_.watch;
  if (topology_.IsTable(options.name)) watch.until.reset();  // Its changes may be in any order.
  const kafka::ClientConfig client{options.brokers, options_.kafka_properties};
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<kafka::Cluster> cluster,
                        kafka::MakeCluster(client, options_.why_librdkafka.has_value()));
  Input& input = inputs_.emplace_back(options, watch, std::move(cluster));
  std::shared_ptr<OffsetStore> group;
  if (!options.group.empty()) {
    WEIR_ASSIGN_OR_RETURN(
        group, kafka::MakeGroupStore(client, options.group, options_.why_librdkafka.has_value()));
  }

  const absl::Time began = Now();
  const absl::Duration patience =
      checkpoint.empty() ? std::min(kFirstContactLimit, watch.outage_limit) : watch.outage_limit;
  LogThrottle throttle;
  absl::StatusOr<Offsets> starts;
  while (!(starts = input.watcher.Start(checkpoint, group.get())).ok()) {
    const absl::Status& why = starts.status();
    const absl::Duration waited = Now() - began;
    if (absl::IsUnavailable(why) && waited >= patience) {
      return Error(why.code(),
                   "input '{}' could not start within {} (brokers {}): {}; check the addresses, "
                   "and security.protocol in --kafka_config",
                   options.name, patience, options.brokers, why);
    }
    const bool maybe_new = absl::IsNotFound(why) && waited < kafka::kUnknownTopicLimit;
    if (!absl::IsUnavailable(why) && !maybe_new) return why;
    if (absl::IsUnavailable(why) && throttle.Allow(Now())) LogWarning("waiting: {}", why);
    if (stop.Wait(kRetryDelay)) return absl::CancelledError("stopped");
  }

  WarnIfStoreIsAhead(options, progress);
  if (watch.until) {
    LogSpan(options.name, progress, *starts, input.watcher.until_offsets(), *watch.until);
  }
  for (const std::shared_ptr<OffsetStore>& store : {options.offset_store, group}) {
    if (store == nullptr) continue;
    OffsetSaver& saver = input.savers.emplace_back(store, watch.outage_limit);
    saver.Offer(*starts);
    // "Latest" has to become a number before anything is read. A checkpoint does that by itself.
    if (!checkpoint.empty()) continue;
    while (absl::IsDeadlineExceeded(saver.Flush(kRetryDelay))) {
      if (stop.is_set()) return absl::CancelledError("stopped");
    }
    WEIR_RETURN_IF_ERROR(saver.status());
  }
  LogInfo("input '{}' reads {} partitions with {}", options.name, starts->size(),
          options.mode == Mode::kReceiver ? "receivers, which use librdkafka"
          : options_.why_librdkafka ? "the librdkafka reader, since " + *options_.why_librdkafka
                                    : "the native reader, which is the fastest");
  return absl::OkStatus();
}

absl::StatusOr<InputView> Inputs::Poll(PollFor purpose, const JobProgress& progress,
                                       TopicCensus& census) {
  InputView view;
  for (Input& input : inputs_) {
    for (OffsetSaver& saver : input.savers) WEIR_RETURN_IF_ERROR(saver.status());
    WEIR_RETURN_IF_ERROR(input.watcher.Poll(purpose, progress, view, census));
  }
  return view;
}

void Inputs::Save(const Positions& positions) {
  for (Input& input : inputs_) {
    if (input.savers.empty()) continue;
    // A checkpoint may remember topics that the job no longer reads.
    Offsets offsets = OffsetsOf(positions, input.name);
    std::erase_if(offsets, [&](const auto& entry) { return !input.watcher.Reads(entry.first); });
    if (offsets.empty()) continue;
    for (OffsetSaver& saver : input.savers) saver.Offer(offsets);
  }
}

absl::Status Inputs::Flush(absl::Duration limit) {
  const absl::Time deadline = Now() + limit;
  absl::Status status;
  for (Input& input : inputs_) {
    for (OffsetSaver& saver : input.savers) status.Update(saver.Flush(deadline - Now()));
  }
  return status;
}

}  // namespace weir::driver
