// The jobs that the integration tests and benchmarks run, chosen by --scenario.

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sink_scenarios.h"
#include "state_scenarios.h"
#include "weir/weir.h"

ABSL_FLAG(std::string, scenario, "dump", "Which job to run.");
ABSL_FLAG(std::string, dir, "", "A folder for the files that a scenario reads and writes.");
ABSL_FLAG(std::string, other_topic, "", "The second input's topic.");
ABSL_FLAG(int64_t, split, 0, "KafkaOptions::split_records.");
ABSL_FLAG(int, threads, 0, "KafkaOptions::receiver_threads, for --other_topic.");
ABSL_FLAG(absl::Duration, record_cost, {}, "How long each record takes.");
ABSL_FLAG(absl::Duration, batch_cost, {}, "How long each batch sleeps.");

namespace {

using weir::ConsoleSink;
using weir::Emitter;
using weir::Job;
using weir::PartitionContext;
using weir::Record;

std::filesystem::path File(const std::string& name) {
  return std::filesystem::path(absl::GetFlag(FLAGS_dir)) / name;
}

weir::Stream<Record> Input(Job& job) {
  weir::KafkaOptions options{.split_records = absl::GetFlag(FLAGS_split)};
  if (const int threads = absl::GetFlag(FLAGS_threads); threads > 0) {
    options.receiver_threads = {{absl::GetFlag(FLAGS_other_topic), threads}};
  }
  return job.Kafka(options);
}

weir::Stream<Record> Counted(Job& job) {
  return Input(job).Filter([seen = job.NewCounter("seen")](const Record&) {
    seen.Add();
    return true;
  });
}

std::string Hex(std::string_view bytes, bool present = true) {
  return present ? absl::BytesToHexString({bytes.data(), bytes.size()}) : "null";
}

std::string Describe(const Record& record) {
  std::string text = absl::StrCat(std::string(record.topic()), "\t", record.partition().value(),
                                  "\t", record.offset().value(), "\t", record.timestamp_ms(), "\t",
                                  Hex(record.key(), record.has_key()), "\t",
                                  Hex(record.value(), record.has_value()), "\t");
  for (const weir::Header& header : record.headers()) {
    absl::StrAppend(&text, Hex(header.name), "=",
                    Hex(header.value.value_or(""), header.value.has_value()), ",");
  }
  return text;
}

template <typename T>
void Show(const char* label, const weir::Stream<T>& rows) {
  rows.Map([label](const T& row) { return std::pair(std::string_view(label), row); })
      .Write(label, ConsoleSink());
}

struct Total {
  int64_t sum = 0;
  int64_t count = 0;
  using Fields = weir::Fields<weir::Field<1, &Total::sum>, weir::Field<2, &Total::count>>;
};

// Values are numbers.
void Operators(Job& job) {
  const auto records =
      Input(job).Union(job.Kafka({.name = "other", .topics = {absl::GetFlag(FLAGS_other_topic)}}));
  const auto numbers =
      records.Map([](const Record& record) { return std::stoi(std::string(record.value())); });
  const auto keyed = numbers.KeyBy([](int n) { return n % 5; });
  Show("filter", numbers.Filter([](int n) { return n % 7 == 0; }));
  Show("flat_map",
       numbers.FlatMap([](int n) { return std::vector<int>(static_cast<size_t>(n % 3), n); }));
  Show("twice", numbers.Union(numbers).Count());
  Show("none", numbers.Filter([](int n) { return n < 0; }).Count());
  Show("max", numbers.Reduce([](int a, int b) { return std::max(a, b); }));
  Show("by_value", keyed.Map([](const auto& row) { return row.first; }).CountByValue());
  Show("group", keyed.GroupByKey());
  Show("reduce",
       keyed.Map([](const auto& row) { return std::pair(row.first, Total{row.second, 1}); })
           .ReduceByKey(
               [](Total a, const Total& b) { return Total{a.sum + b.sum, a.count + b.count}; }));
  Show("dealt",
       numbers.Repartition(3).MapPartitions(
           [](const PartitionContext& partition, std::span<const int> rows,
              Emitter<std::pair<int, size_t>>& emit) { emit({partition.index, rows.size()}); }));
  numbers.Map([](int n) { return absl::StrCat("print\t", n); }).Print(4);
  records.ForEachPartition([](const PartitionContext& partition, std::span<const Record> rows) {
    const weir::OffsetRange range = partition.range.value_or(weir::OffsetRange());
    std::ofstream(File(absl::StrCat("each-", range.source.topic, "-", partition.index)))
        << partition.batch.id.value() << ' ' << partition.batch.ranges.size() << ' '
        << range.from.value() << ' ' << range.until.value() << ' ' << rows.size();
  });
  job.OnBatchCompleted([](const weir::BatchReport& report) {
    std::ofstream(File("listener"), std::ios::app)
        << report.id.value() << ' ' << report.records << '\n';
  });
}

// Adds this process to the file "held", and waits for the file "release".
void Hold() {
  std::ofstream(File("held"), std::ios::app) << getpid() << '\n';
  while (!std::filesystem::exists(File("release"))) absl::SleepFor(absl::Milliseconds(5));
}

// A value of "throw" always throws, one that begins with "once" throws once, and "hold" holds.
std::string_view Obey(const Record& record) {
  const std::string_view value = record.value();
  if (value == "throw" ||
      (value.starts_with("once") && std::filesystem::create_directory(File("threw")))) {
    throw std::runtime_error("this record is no good" +
                             std::string(value.substr(value == "throw" ? 5 : 4)));
  }
  if (value == "hold") Hold();
  return value;
}

bool RequireEven(const Record& record) {
  if (std::stoi(std::string(record.value())) % 2 != 0) throw std::runtime_error("it is odd");
  return true;
}

// Passes each key's value through a shuffle and into state, and writes out the one before it.
void Latest(Job& job) {
  using Bytes = std::optional<std::string>;
  Input(job)
      .KeyBy([](const Record& record) { return record.has_key() ? Bytes(record.key()) : Bytes(); })
      .MapWithState<Bytes>(
          "latest",
          [](const Bytes& key, const Record& record, auto& state) {
            const Bytes value = record.has_value() ? Bytes(record.value()) : Bytes();
            return weir::KafkaMessage{
                key, std::exchange(state, std::optional<Bytes>(value)).value_or("first")};
          })
      .Write("out", weir::KafkaSink({.topic = absl::GetFlag(FLAGS_other_topic)}));
}

void Soak(Job& job) {
  Input(job)
      .Map([](const Record& record) { return std::pair(record.value(), int64_t{1}); })
      .RunningReduceByKey("counts", std::plus<>())
      .Map([](const auto& row) { return std::pair(row.first, std::to_string(row.second)); })
      .Write("out", weir::KafkaSink({.topic = absl::GetFlag(FLAGS_other_topic)}));
}

void Slow(Job& job) {
  Input(job)
      .Filter([cost = absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_record_cost))](const Record&) {
        const auto until = std::chrono::steady_clock::now() + cost;
        while (std::chrono::steady_clock::now() < until) {
        }
        return true;
      })
      .Count()
      .ForEachPartition(
          [cost = absl::GetFlag(FLAGS_batch_cost)](const auto&, auto) { absl::SleepFor(cost); });
}

// A row takes 50 microseconds, or three times that while the file "slow" exists.
void SlowSink(Job& job) {
  Input(job).Count().ForEachPartition([](const auto&, std::span<const int64_t> counts) {
    const int cost = std::filesystem::exists(File("slow")) ? 150 : 50;
    for (const int64_t rows : counts) absl::SleepFor(absl::Microseconds(rows * cost));
  });
}

// Sleeps for each record. An executor with one slot notes their values in the file "seen-PID".
void Sleepy(Job& job) {
  Input(job)
      .Map([cost = absl::GetFlag(FLAGS_record_cost)](const Record& record) {
        absl::SleepFor(cost);
        return record.value();
      })
      .ForEachPartition([](const auto&, std::span<const std::string_view> values) {
        std::ofstream file(File(absl::StrCat("seen-", getpid())), std::ios::app);
        for (const std::string_view value : values) file << value << '\n';
      });
}

// Values are event times. Counts the rows of each second, and throws on the count 3.
void Timed(Job& job) {
  Input(job)
      .Map([](const Record& record) { return int64_t{std::stoll(std::string(record.value()))}; })
      .WithEventTime([](int64_t ms) { return ms; }, {.idle_after = absl::Hours(1)})
      .Map([](int64_t ms) { return ms / 1000; })
      .CountByValue()
      .Filter([](const auto& row) {
        if (row.second == 3) throw std::runtime_error("three is a crowd");
        return true;
      })
      .Print();
}

void Capped(Job& job) {
  job.Kafka({.max_rate_per_partition =
                 [](const weir::TopicPartition& source) {
                   return source.partition.value() == 0 ? std::optional(50.0) : std::nullopt;
                 }})
      .Count()
      .Print();
}

// Holds up a batch, and behind it stores the numbers from 0 to 99, which it acknowledges in the
// file "synced". Does nothing if that exists.
class NumberReceiver final : public weir::Receiver {
 public:
  absl::Status Run(weir::ReceiverContext& context) const override {
    if (std::filesystem::exists(File("synced"))) return absl::OkStatus();
    context.Store("hold");
    if (!context.Sync()) return absl::UnavailableError("not stored");
    while (!std::filesystem::exists(File("held"))) absl::SleepFor(absl::Milliseconds(5));
    for (int n = 0; n < 100; ++n) context.Store(std::to_string(n));
    if (context.Sync()) std::ofstream(File("synced")) << getpid() << '\n';
    return absl::OkStatus();
  }
};

void Build(Job& job) {
  const std::map<std::string, void (*)(Job&)> scenarios = {
      {"dump", [](Job& j) { Input(j).Map(Describe).Write("out", ConsoleSink()); }},
      {"dump_shuffled",
       [](Job& j) { Input(j).Repartition(4).Map(Describe).Write("out", ConsoleSink()); }},
      {"obey", [](Job& j) { Counted(j).Map(Obey).CountByValue().Write("out", ConsoleSink()); }},
      {"by_pid", [](Job& j) { Input(j).Write(absl::StrCat("out", getpid()), ConsoleSink()); }},
      {"origins",
       [](Job& j) {
         const auto records = Counted(j);
         WriteOrigins(records, Hold);
         WriteStates(records);
       }},
      {"keys", [](Job& j) { CountKeys(Input(j).Map(Obey)); }},
      {"daily",
       [](Job& j) {
         Input(j)
             .Map(Obey)
             .CountByValueAndWindow("day", {absl::Hours(24), absl::Hours(24)})
             .Print();
       }},
      {"even", [](Job& j) { WriteOrigins(Input(j).Filter(RequireEven), Hold); }},
      {"latest", Latest},
      {"route", [](Job& j) { RouteByKey(Input(j)); }},
      {"shops", [](Job& j) { CountShops(Input(j)); }},
      {"transact", TransactShops},
      {"upsert", [](Job& j) { UpsertRecords(Input(j)); }},
      {"numbers",
       [](Job& j) {
         j.Receive(std::make_shared<NumberReceiver>())
             .Map(Obey)
             .CountByValue()
             .Write("out", ConsoleSink());
       }},
      {"stall",
       [](Job& j) {
         Input(j)
             .Filter([](const Record&) {
               Hold();
               return true;
             })
             .Print();
       }},
      {"operators", Operators},
      {"slow", Slow},
      {"sleepy", Sleepy},
      {"timed", Timed},
      {"slow_sink", SlowSink},
      {"soak", Soak},
      {"capped", Capped},
  };
  scenarios.at(absl::GetFlag(FLAGS_scenario))(job);
}

}  // namespace

int main(int argc, char** argv) { return weir::Main(argc, argv, Build); }
