// Runs real drivers on one thread, against model executors, sinks, disks and buckets. A seed
// decides the job and every delay and fault, so it repeats a failure exactly.

#include <algorithm>
#include <list>
#include <memory>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "api/cli/flags.h"
#include "common/log.h"
#include "tests/sim/checks.h"
#include "tests/sim/model_driver.h"
#include "tests/sim/model_table.h"
#include "weir/weir.h"

ABSL_FLAG(uint64_t, seeds, 1000, "How many seeds to run.");
ABSL_FLAG(uint64_t, first_seed, 1, "The first of them.");

namespace weir::sim {
namespace {

using driver::ExecutorEvent;

// Only its shape matters, since model executors run it.
Graph DrawJob(World& world) {
  Graph graph;
  graph.batch_interval_ms = 50;
  const auto records = Job(&graph).Kafka();
  std::get<InputNode>(graph.nodes[0].kind).receivers = world.receivers;
  const auto sink = KafkaSink({});
  const auto write_table = [&world](const auto& stream) {
    stream.Map([](const auto&) { return TableRow(); })
        .Write("table", std::make_shared<ModelTable>(world));
  };
  if (world.table_kind == TableKind::kOfInput) write_table(records);
  const int64_t shape = world.table_kind == TableKind::kNone ? 1 + world.Below(3) : world.Below(4);
  if ((shape & 1) != 0) records.Write("first", sink);
  if ((shape & 1) != 0) records.Write("second", sink);
  if ((shape & 2) != 0) records.Repartition(2).Repartition(3).Write("shuffled", sink);

  const auto keyed = [](const Record&) { return std::pair(0, 0); };
  const auto write = [&](const auto& stream, const std::string& name) {
    if (world.table_kind == TableKind::kOfState && name == "stateful") write_table(stream);
    stream.Map([](const auto&) { return KafkaMessage(); }).Write(name, sink);
  };
  const absl::Duration length = absl::Milliseconds(kWindowMs);
  if (world.state_kind == StateKind::kRunningTotal) {
    write(records.Map(keyed).RunningReduceByKey("state", std::plus<>()), "stateful");
  } else if (world.state_kind == StateKind::kBatchWindow) {
    write(records.Map(keyed).ReduceByKeyAndWindow("state", {length, length}, std::plus<>()),
          "stateful");
  } else if (world.state_kind == StateKind::kEventTimeWindow) {
    const auto timed = records.WithEventTime(
        &Record::timestamp_ms,
        {.max_delay = absl::Milliseconds(kMaxDelayMs), .idle_after = absl::Milliseconds(500)});
    write(timed.Late(), "late");
    write(timed.Map(keyed).ReduceByEventTime("state", Tumbling{length}, std::plus<>()), "stateful");
  }
  return graph;
}

class Simulation {
 public:
  explicit Simulation(uint64_t seed) : world_(seed) {
    world_.receivers = seed % 2 == 0 ? 0 : static_cast<int>(1 + world_.Below(3));
    world_.splits = world_.receivers == 0 && world_.Below(3) == 0;
    world_.folds_lanes = world_.Below(2) == 0;
    world_.state_kind = static_cast<StateKind>(world_.Below(4));
    world_.table_kind =
        static_cast<TableKind>(world_.Below(world_.state_kind == StateKind::kNone ? 2 : 3));
    world_.in_bucket = world_.Below(2) == 0;
    const Graph& graph = world_.job.graph = DrawJob(world_);
    world_.topology = *Topology::Create(graph, static_cast<uint32_t>(1 + world_.Below(4)));
    world_.partitions.resize(static_cast<size_t>(1 + world_.Below(3)));
  }

  const std::map<std::string, int64_t>& Run() {
    for (int step = 0; step < 300; ++step) {
      if (step < 250) Produce();
      if (world_.Fault(6)) Strike();
      if (world_.Fault(25)) StrikeLinkOrDisk();
      if (world_.Fault(20)) RunCopy();
      Step();
    }
    world_.stormy = false;
    calm_from_ = world_.now + absl::Seconds(4);  // When every freeze and outage has ended.
    StepUntil([this] { return CaughtUp() && (!rival_ || rival_->dead()); });
    if (world_.in_bucket && world_.topology->CanRest()) Idle();
    Drain();
    world_.RunUntil(world_.now + absl::Seconds(10));  // Lets the zombies have their turn.
    for (ModelDriver& driver : drivers_) driver.Kill();
    world_.RunUntil(world_.now + absl::Seconds(1));
    Require(world_.fibers.all_ended(), "every errand ends");
    checks_.AtEnd();
    return world_.seen;
  }

 private:
  // What a supervisor, a standby and redialling executors do.
  void Step() {
    if (standby_ == nullptr || standby_->dead()) standby_ = &StartDriver();
    if (!standby_->is_trying()) world_.fibers.Start([this] { StandBy(*standby_); });
    const auto open = [](const auto& entry) { return entry.second.open; };
    if (HasLeader() && std::ranges::count_if(leader_->sessions(), open) < 1 + world_.Below(3)) {
      leader_->Join(executors_);
    }
    if (rival_ && !rival_->dead() && rival_->sessions().empty()) rival_->Join(executors_);
    world_.RunUntil(world_.now + absl::Milliseconds(50));
  }

  void StandBy(ModelDriver& standby) {
    const bool has_healthy_leader = world_.now >= calm_from_ && HasLeader();
    const ModelDriver* const leader = leader_;
    if (!standby.TryToTakeOver()) return;
    Require(!has_healthy_leader || leader->stopped(), "a driver that beats keeps its lease");
    if (standby_ == &standby) standby_ = nullptr;
    Promote(standby);
  }

  void StepUntil(const std::function<bool()>& done,
                 const char* invariant = "progress resumes once the faults stop") {
    for (int step = 0; !done(); ++step) {
      Require(step < 2000, invariant);
      Step();
    }
  }

  void Idle() {
    const absl::Time start = world_.now;
    const auto rests = [&] {
      return world_.now - std::max(start, world_.last_log_part) > absl::Seconds(2) && CaughtUp() &&
             !leader_->progress().has_staged() && leader_->progress().replays().empty();
    };
    // The watermark may not pass the driver's clock, so it has to follow one that is behind the
    // rows.
    const auto follows_clock = [this] {
      return world_.state_kind == StateKind::kEventTimeWindow && HasLeader() &&
             leader_->clock_error() < -absl::Minutes(1);
    };
    StepUntil([&] { return rests() || follows_clock(); },
              "an idle job commits its table, and then writes no more to its log");
    if (rests()) ++world_.seen["a job at rest in a bucket"];
  }

  void Drain() {
    draining_ = true;
    if (standby_ != nullptr) standby_->Kill();
    for (ModelDriver& driver : drivers_) driver.Stop();
    for (int64_t steps = world_.Below(20); steps > 0; --steps) Produce();
    const auto last = std::prev(drivers_.end());
    StepUntil([&] {
      return std::any_of(std::next(last), drivers_.end(), std::mem_fn(&ModelDriver::drained));
    });
  }

  // Now and then a partition falls silent, for long enough to count as idle.
  void Produce() {
    if (world_.Below(200) == 0) world_.partitions.emplace_back();
    for (size_t number = 0; number < world_.partitions.size(); ++number) {
      if (world_.Below(100) == 0) silent_until_[number] = world_.now + absl::Seconds(2);
      if (world_.now < silent_until_[number]) continue;
      for (int64_t left = world_.Below(2) * world_.Below(8); left > 0; --left) {
        const int64_t delay = world_.Below(world_.Below(50) == 0 ? 3000 : kMaxDelayMs + 1);
        world_.partitions[number].push_back(
            {absl::ToUnixMillis(world_.now) - delay, delay > kMaxDelayMs});
      }
    }
  }

  void Strike() {
    if (world_.in_bucket && world_.Below(40) == 0) {
      world_.bucket_away_until = world_.now + absl::Milliseconds(world_.Below(2000));
    }
    if (!HasLeader()) return;
    ModelDriver& leader = *leader_;
    const absl::Time thaw = world_.now + absl::Milliseconds(world_.Below(2500));
    const int64_t kind = world_.Below(12);
    if (kind == 0) leader.Kill();
    if (kind == 1) world_.CutPower();
    if (kind == 2) leader.FreezeUntil(thaw);
    if (kind == 3) leader.Stop();
    auto& sessions = leader.sessions();
    if (kind < 4 || sessions.empty()) return;

    auto& [id, session] =
        *std::prev(sessions.end(), 1 + world_.Below(std::min<int64_t>(3, std::ssize(sessions))));
    if (kind == 4) {
      proto::ToDriver leaving;
      leaving.mutable_leaving();
      return leader.Deliver({ExecutorEvent::Kind::kMessage, id, leaving});
    }
    if (kind >= 9) session.executor->Kill();
    if (kind >= 5 && kind <= 7) session.executor->FreezeUntil(thaw);
    if (kind == 5) return;  // It is only slow. With 8, it is cut off and runs on.
    EndSession(leader, id);
  }

  void EndSession(ModelDriver& leader, driver::ExecutorId id) {
    ModelDriver::Session& session = leader.sessions().at(id);
    session.open = false;
    session.up.Send(world_, [&leader, id] { leader.Deliver({ExecutorEvent::Kind::kLost, id}); });
  }

  void StrikeLinkOrDisk() {
    const absl::Time end = world_.now + absl::Milliseconds(world_.Below(1500));
    const int64_t kind = world_.Below(8);
    if (kind == 0) world_.kafka_away_until = std::max(world_.kafka_away_until, end);
    if (kind == 1 && !world_.in_bucket) {
      for (Disk* disk : {&world_.log, &world_.blocks, &world_.state}) {
        disk->full = world_.Below(3) > 0;
        world_.At(end, [disk] { disk->full = false; });
      }
    }
    if (kind < 2 || !HasLeader() || leader_->sessions().empty()) return;
    auto& sessions = leader_->sessions();
    const auto draw = [&] {
      return std::prev(sessions.end(),
                       1 + world_.Below(std::min<int64_t>(3, std::ssize(sessions))));
    };
    auto& [id, session] = *draw();
    if (kind == 2) return session.executor->CutOffFromKafkaUntil(end);
    if (kind >= 5) {
      const ModelExecutor& peer = *draw()->second.executor;
      if (&peer != session.executor) session.executor->CutLinkUntil(peer, end);
      return;
    }
    // The stream has lost messages, so it cannot go on. The keepalive ends it.
    (kind == 3 ? session.up_is_cut : session.down_is_cut) = true;
    if (session.open) ++world_.seen["a one-way link to the driver"];
    world_.At(end, [this, &leader = *leader_, who = id] { EndSession(leader, who); });
  }

  // Copies the checkpoint, or else starts a job on the copy if the outputs have left that behind.
  void RunCopy() {
    if (world_.in_bucket || world_.receivers > 0 || world_.table_kind != TableKind::kNone) return;
    if (!copy_ && HasLeader()) {
      copy_ = {world_.log.Copy(), world_.state.Copy(), leader_->progress().committed_batch() + 2};
    }
    const auto is_ahead = [this](const auto& it) {
      return it.second.batch.id > copy_->last_planned;
    };
    if (!copy_ || rival_ || std::ranges::none_of(world_.lanes, is_ahead)) return;
    Settings settings = DefaultSettings();
    settings.checkpoint = "copy";
    rival_.emplace(world_, checks_, settings, [] {}, &*copy_).TakeOver();
  }

  // Each has other limits, so a plan that was lost would not come out the same again.
  ModelDriver& StartDriver() {
    Settings settings = DefaultSettings();
    settings.checkpoint = world_.in_bucket ? "s3://model" : "model";
    settings.batch_interval = absl::Milliseconds(50 + world_.Below(150));
    settings.snapshot_interval = absl::Milliseconds(world_.Below(1000));
    settings.max_rate = 100 + world_.Below(400);
    settings.first_batch_records = 1 + world_.Below(50);
    settings.drain = draining_ || world_.Fault(4);
    settings.close_windows = draining_ || world_.Fault(3);
    return drivers_.emplace_back(world_, checks_, settings, [this] {
      ModelDriver& next = StartDriver();
      world_.fibers.Start([this, &next] {
        if (next.TakeOver()) Promote(next);
      });
    });
  }

  // One that was replaced while it took over may finish after its successor.
  void Promote(ModelDriver& driver) {
    if (!HasLeader() || leader_->epoch() < driver.epoch()) leader_ = &driver;
  }

  bool HasLeader() const { return leader_ != nullptr && !leader_->dead(); }

  bool CaughtUp() const {
    if (!HasLeader()) return false;
    const Offsets reached = driver::OffsetsOf(leader_->progress().positions(), "kafka");
    return std::ranges::equal(reached, world_.partitions,
                              [](const auto& position, const auto& log) {
                                return position.second == Offset(std::ssize(log));
                              });
  }

  World world_;
  Checks checks_{world_};
  std::list<ModelDriver> drivers_;
  ModelDriver* leader_ = nullptr;
  ModelDriver* standby_ = nullptr;
  std::optional<CheckpointCopy> copy_;
  std::optional<ModelDriver> rival_;  // It runs on that.
  ModelExecutor::Peers executors_;
  std::map<size_t, absl::Time> silent_until_;
  absl::Time calm_from_ = absl::InfiniteFuture();
  bool draining_ = false;
};

int RunSeeds(uint64_t first, uint64_t count) {
  std::map<std::string, int64_t> seen;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    try {
      Simulation simulation(seed);
      for (const auto& [what, times] : simulation.Run()) seen[what] += times;
    } catch (const std::exception& broken) {
      fmt::print("--first_seed={} --seeds=1 breaks: {}\n", seed, broken.what());
      return 1;
    }
  }
  fmt::print("Seeds {} to {} pass.\n", first, first + count - 1);
  for (const auto& [what, times] : seen) fmt::print("{:9} times {}\n", times, what);
  constexpr size_t kRarePaths = 32;
  return count < 100 || seen.size() == kRarePaths ? 0 : 1;
}

}  // namespace
}  // namespace weir::sim

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  weir::ConfigureLog("simulation", weir::Severity::kError);
  return weir::sim::RunSeeds(absl::GetFlag(FLAGS_first_seed), absl::GetFlag(FLAGS_seeds));
}
