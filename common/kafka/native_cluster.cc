#include "common/kafka/native_cluster.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "common/clock.h"
#include "common/kafka/rdkafka.h"
#include "common/kafka/wire.h"
#include "common/status.h"

namespace weir::kafka {
namespace {

std::string MetadataRequest(const std::vector<std::string>& topics) {
  WireWriter out;
  topics.empty() ? out.Null() : out.Count(topics.size());
  for (const std::string& topic : topics) {
    out.Raw(std::string(kUuidBytes, '\0'));
    out.String(topic);
    out.NoTags();
  }
  out.Int8(0);  // allow_auto_topic_creation
  out.Int8(0);  // include_cluster_authorized_operations
  out.Int8(0);  // include_topic_authorized_operations
  out.NoTags();
  return out.bytes();
}

absl::StatusOr<Metadata> ParseMetadata(std::string_view response,
                                       std::map<int32_t, Endpoint>& brokers) {
  WireReader in(response);
  in.SkipTags();
  in.Int32();  // throttle_time_ms
  in.ForEach([&] {
    Endpoint& broker = brokers[in.Int32()];
    broker.host = in.String();
    broker.port = in.Int32();
    in.String();  // rack
  });
  in.String();  // cluster_id
  in.Int32();   // controller_id
  Metadata metadata;
  in.ForEach([&] {
    const int16_t error = in.Int16();
    const std::string name(in.String());
    TopicInfo& topic = metadata[name];
    topic.status = TopicStatus(name, error);
    const std::string_view id = in.Take(kUuidBytes);
    if (id.find_first_not_of('\0') != std::string_view::npos) topic.id = id;
    in.Take(1);  // is_internal
    in.ForEach([&] {
      in.Int16();  // error_code, which only explains a missing leader
      PartitionInfo& partition = topic.partitions[PartitionId(in.Int32())];
      if (const auto leader = brokers.find(in.Int32()); leader != brokers.end()) {
        partition.leader = leader->second;
      }
      partition.leader_epoch = in.Int32();
      for (int list = 0; list < 3; ++list) in.SkipInt32Array();  // replicas, in sync, offline
    });
    in.Int32();  // topic_authorized_operations
  });
  if (!in.ok()) return absl::UnavailableError("malformed Metadata response");
  return metadata;
}

}  // namespace

// The requests that ask a leader for one offset of each partition differ only in this.
struct NativeCluster::OffsetQuery {
  const Api& api;
  std::string preamble;
  std::function<void(const TopicPartition&, WireWriter&)> write_question;
  // Reads a partition's number, error code and offset.
  std::tuple<int32_t, int16_t, int64_t> (*read_answer)(WireReader&);

  std::string Request(const Metadata& metadata,
                      const std::vector<TopicPartition>& partitions) const {
    std::map<std::string_view, std::vector<const TopicPartition*>> topics;
    for (const TopicPartition& source : partitions) topics[source.topic].push_back(&source);
    WireWriter out;
    out.Int32(-1);  // replica_id
    out.Raw(preamble);
    out.Count(topics.size());
    for (const auto& [topic, sources] : topics) {
      out.String(topic);
      out.Count(sources.size());
      for (const TopicPartition* source : sources) {
        out.Int32(source->partition.value());
        // The leader refuses any epoch but its own, so an answer belongs to this one.
        out.Int32(FindPartition(metadata, *source)->leader_epoch);
        write_question(*source, out);
        out.NoTags();
      }
      out.NoTags();
    }
    out.NoTags();
    return out.bytes();
  }

  void Parse(std::string_view response, OffsetAnswers& answers) const {
    WireReader in(response);
    in.SkipTags();
    in.Int32();  // throttle_time_ms
    in.ForEach([&] {
      const std::string topic(in.String());
      in.ForEach([&] {
        const auto [number, error, offset] = read_answer(in);
        const TopicPartition source{topic, PartitionId(number)};
        if (error != 0) {
          answers.status.Update(KafkaError(error, ToText(source)));
        } else if (in.ok()) {
          answers.offsets[source] = Offset(offset);
        }
      });
    });
    if (!in.ok())
      answers.status.Update(Error(Code::kUnavailable, "malformed {} response", api.name));
  }
};

absl::StatusOr<NativeConfig> NativeConfig::From(const ClientConfig& config) {
  WEIR_ASSIGN_OR_RETURN(std::vector<Endpoint> bootstrap, ParseBrokers(config.brokers));
  WEIR_ASSIGN_OR_RETURN(Security security, Security::Load(config.properties));
  return NativeConfig{std::move(bootstrap), std::move(security), config.read_committed()};
}

NativeCluster::NativeCluster(NativeConfig config, int interrupt)
    : config_(std::move(config)), interrupt_(interrupt), candidates_(config_.bootstrap) {}

absl::StatusOr<Metadata> NativeCluster::Describe(const std::vector<std::string>& topics) {
  const std::string request = MetadataRequest(topics);
  const absl::Time deadline = Now() + kQueryTimeout;
  absl::StatusOr<Metadata> metadata;
  for (size_t left = candidates_.size(); left > 0 && Now() < deadline; --left) {
    metadata = DescribeAt(Endpoint(candidates_.front()), request);
    if (!absl::IsUnavailable(metadata.status())) break;
    std::ranges::rotate(candidates_, candidates_.begin() + 1);
  }
  return metadata;
}

absl::StatusOr<Metadata> NativeCluster::DescribeAt(const Endpoint& broker,
                                                   std::string_view request) {
  WEIR_RETURN_IF_ERROR(Send(broker, kMetadata, request));
  WEIR_ASSIGN_OR_RETURN(const std::string response,
                        ConnectionTo(broker).Receive(Now() + kQueryTimeout));
  std::map<int32_t, Endpoint> brokers;
  WEIR_ASSIGN_OR_RETURN(Metadata metadata, ParseMetadata(response, brokers));

  candidates_ = {broker};
  const auto add = [this](const Endpoint& candidate) {
    if (std::ranges::count(candidates_, candidate) == 0) candidates_.push_back(candidate);
  };
  for (const auto& [id, member] : brokers) add(member);
  std::ranges::for_each(config_.bootstrap, add);
  std::erase_if(connections_, [this](const auto& entry) {
    return std::ranges::count(candidates_, entry.first) == 0;
  });
  return metadata;
}

OffsetAnswers NativeCluster::ListOffsets(const Metadata& metadata,
                                         const std::vector<TopicPartition>& partitions,
                                         absl::Time time) {
  const auto ask = [time](const TopicPartition&, WireWriter& out) { out.Int64(ToKafkaTime(time)); };
  const auto read = [](WireReader& in) {
    const int32_t number = in.Int32();
    const int16_t error = in.Int16();
    in.Int64();  // timestamp
    const int64_t offset = in.Int64();
    in.Int32();  // leader_epoch
    return std::tuple(number, error, offset);
  };
  const std::string isolation(1, config_.read_committed ? 1 : 0);
  return AskLeaders(metadata, partitions, {kListOffsets, isolation, ask, read});
}

OffsetAnswers NativeCluster::EpochEnds(const Metadata& metadata,
                                       const std::map<TopicPartition, int32_t>& epochs) {
  const auto ask = [&epochs](const TopicPartition& source, WireWriter& out) {
    out.Int32(epochs.at(source));
  };
  const auto read = [](WireReader& in) {
    const int16_t error = in.Int16();
    const int32_t number = in.Int32();
    in.Int32();  // leader_epoch
    return std::tuple(number, error, in.Int64());
  };
  std::vector<TopicPartition> partitions;
  for (const auto& [source, epoch] : epochs) partitions.push_back(source);
  return AskLeaders(metadata, partitions, {kOffsetForLeaderEpoch, "", ask, read});
}

OffsetAnswers NativeCluster::AskLeaders(const Metadata& metadata,
                                        const std::vector<TopicPartition>& partitions,
                                        const OffsetQuery& query) {
  OffsetAnswers answers;
  std::vector<Endpoint> asked;
  for (const auto& [leader, group] : GroupByLeader(metadata, partitions, answers.status)) {
    const absl::Status sent = Send(leader, query.api, query.Request(metadata, group));
    if (sent.ok()) asked.push_back(leader);
    answers.status.Update(sent);
  }
  const absl::Time deadline = Now() + kQueryTimeout;
  for (const Endpoint& leader : asked) {
    const absl::StatusOr<std::string> response = ConnectionTo(leader).Receive(deadline);
    if (response.ok()) query.Parse(*response, answers);
    answers.status.Update(response.status());
  }
  return answers;
}

Connection& NativeCluster::ConnectionTo(const Endpoint& broker) {
  return connections_.try_emplace(broker, broker, config_.security, interrupt_).first->second;
}

absl::Status NativeCluster::Send(const Endpoint& broker, const Api& api, std::string_view body) {
  Connection& connection = ConnectionTo(broker);
  WEIR_ASSIGN_OR_RETURN(const int16_t version, connection.Negotiate(api));
  return connection.Send(api, version, body, Now() + kQueryTimeout);
}

absl::StatusOr<std::vector<Endpoint>> ParseBrokers(std::string_view brokers) {
  std::vector<Endpoint> endpoints;
  for (std::string broker : SplitList(brokers)) {
    if (const size_t scheme = broker.find("://"); scheme != std::string::npos) {
      broker.erase(0, scheme + 3);
    }
    WEIR_ASSIGN_OR_RETURN(endpoints.emplace_back(), Endpoint::Parse(broker, 9092));
  }
  if (endpoints.empty()) {
    return absl::InvalidArgumentError("no brokers; pass --brokers=HOST:PORT");
  }
  return endpoints;
}

absl::StatusOr<std::unique_ptr<Cluster>> MakeNativeCluster(const ClientConfig& config) {
  WEIR_ASSIGN_OR_RETURN(NativeConfig native, NativeConfig::From(config));
  return std::make_unique<NativeCluster>(std::move(native));
}

}  // namespace weir::kafka
