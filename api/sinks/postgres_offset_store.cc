#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "api/sinks/postgres_connection.h"
#include "common/mutex.h"
#include "common/status.h"
#include "weir/postgres.h"

namespace weir {
namespace {

class TableStore final : public PostgresOffsetStore {
 public:
  explicit TableStore(Options options) : options_(std::move(options)) {}

  absl::StatusOr<Offsets> Load(const std::vector<TopicPartition>& partitions) override {
    Offsets known;
    WEIR_RETURN_IF_ERROR(InTransaction([&](Session& session) -> absl::Status {
      WEIR_ASSIGN_OR_RETURN(const Offsets all, Read(session));
      for (const TopicPartition& source : partitions) {
        if (const auto found = all.find(source); found != all.end()) known.insert(*found);
      }
      return absl::OkStatus();
    }));
    return known;
  }

  absl::Status Save(const Offsets& positions) override {
    return InTransaction([&](Session& session) { return Advance(session, positions); });
  }

  absl::Status Transact(const Batch& batch,
                        const std::function<absl::Status(pg_conn*)>& write) override {
    return InTransaction([&](Session& session) -> absl::Status {
      WEIR_ASSIGN_OR_RETURN(Offsets stored, Read(session));
      // A position may lag behind `from`, when an earlier batch had nothing to write.
      const auto untouched = [&](const OffsetRange& r) { return stored[r.source] <= r.from; };
      const auto done = [&](const OffsetRange& r) { return stored[r.source] >= r.until; };
      if (std::ranges::all_of(batch.ranges, done)) return absl::OkStatus();
      if (!std::ranges::all_of(batch.ranges, untouched)) {
        return Error(Code::kAborted,
                     "another run of '{}' has stored part of this batch; stop it, and start again",
                     options_.name);
      }
      WEIR_RETURN_IF_ERROR(CatchExceptions([&] { return write(session.connection.get()); }));
      Offsets ends;
      for (const OffsetRange& range : batch.ranges) ends[range.source] = range.until;
      return Advance(session, ends);
    });
  }

 private:
  struct Session {
    PostgresConnection connection;
    std::string table;
  };

  absl::StatusOr<Session> Connect() const {
    WEIR_ASSIGN_OR_RETURN(auto connection, PostgresConnection::Open(options_.connection));
    WEIR_ASSIGN_OR_RETURN(std::string table, connection.QuoteTable(options_.table));
    // The server ends the transaction of a client that has frozen, which frees the lock.
    WEIR_RETURN_IF_ERROR(connection.Run("SET idle_in_transaction_session_timeout = '30s'"));
    WEIR_RETURN_IF_ERROR(connection.Run("SET lock_timeout = '40s'"));
    WEIR_RETURN_IF_ERROR(connection.EnsureTable(
        table,
        "name text, topic text, partition integer, next_offset bigint NOT NULL, "
        "PRIMARY KEY (name, topic, partition)"));
    return Session{std::move(connection), std::move(table)};
  }

  // Runs under a lock on the name, so a restart reads only after an earlier commit has landed. A
  // connection that has seen an error is dropped, which rolls back.
  absl::Status InTransaction(const std::function<absl::Status(Session&)>& work) {
    const MutexLock lock(mutex_);
    std::optional<Session> session = std::exchange(session_, std::nullopt);
    if (!session) {
      WEIR_ASSIGN_OR_RETURN(session, Connect());
    }
    WEIR_RETURN_IF_ERROR(session->connection.Run("BEGIN ISOLATION LEVEL READ COMMITTED"));
    WEIR_RETURN_IF_ERROR(
        session->connection.Run("SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))",
                                {session->table, options_.name}));
    WEIR_RETURN_IF_ERROR(work(*session));
    WEIR_RETURN_IF_ERROR(session->connection.Commit());
    session_ = std::move(session);
    return absl::OkStatus();
  }

  absl::StatusOr<Offsets> Read(Session& session) const {
    WEIR_ASSIGN_OR_RETURN(
        const auto rows,
        session.connection.Query(
            fmt::format("SELECT topic, partition, next_offset FROM {} WHERE name = $1",
                        session.table),
            {options_.name}));
    Offsets offsets;
    for (int row = 0; row < PQntuples(rows.get()); ++row) {
      const PartitionId partition(static_cast<int32_t>(IntegerAt(rows, row, 1)));
      offsets[{PQgetvalue(rows.get(), row, 0), partition}] = Offset(IntegerAt(rows, row, 2));
    }
    return offsets;
  }

  absl::Status Advance(Session& session, const Offsets& positions) const {
    // A topic's name cannot hold a comma.
    std::vector<std::string> topics;
    std::vector<int32_t> partitions;
    std::vector<int64_t> offsets;
    for (const auto& [source, offset] : positions) {
      topics.push_back(source.topic);
      partitions.push_back(source.partition.value());
      offsets.push_back(offset.value());
    }
    return session.connection.Run(
        fmt::format("INSERT INTO {} AS old (name, topic, partition, next_offset) SELECT $1, * FROM"
                    " unnest(string_to_array($2, ','), string_to_array($3, ',')::integer[],"
                    " string_to_array($4, ',')::bigint[]) ON CONFLICT (name, topic, partition)"
                    " DO UPDATE SET next_offset = EXCLUDED.next_offset"
                    " WHERE old.next_offset < EXCLUDED.next_offset",
                    session.table),
        {options_.name, absl::StrJoin(topics, ","), absl::StrJoin(partitions, ","),
         absl::StrJoin(offsets, ",")});
  }

  const Options options_;
  Mutex mutex_;
  std::optional<Session> session_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<PostgresOffsetStore> PostgresOffsetStore::Create(Options options) {
  return std::make_shared<TableStore>(std::move(options));
}

}  // namespace weir
