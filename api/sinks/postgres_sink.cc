// A lane's marker is its row in weir_lanes, which also names the lane's newest writer. A batch's
// transaction updates the row only if it still names this one.

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/sinks/postgres_connection.h"
#include "common/hash.h"
#include "common/status.h"
#include "weir/postgres.h"

namespace weir {
namespace {

constexpr Oid kByteaType = 17;
constexpr size_t kCopyBytes = 256 << 10;
constexpr const char* kThisLane =
    "job = $1 AND output = $2 AND lane = $3 AND epoch = $4 AND sequence = $5";

// What a connection needs to write to the table.
struct Statements {
  std::string copy;
  std::string merge;  // Empty when appending.
  std::vector<bool> is_bytea;
};

absl::StatusOr<std::vector<std::string>> QuoteAll(PostgresConnection& connection,
                                                  const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  for (const std::string& name : names) {
    WEIR_ASSIGN_OR_RETURN(quoted.emplace_back(), connection.QuoteName(name));
  }
  return quoted;
}

// Fails if the table, a column or the key's index is missing.
absl::StatusOr<Statements> Prepare(PostgresConnection& connection,
                                   const PostgresSinkOptions& options) {
  WEIR_ASSIGN_OR_RETURN(const std::string table, connection.QuoteTable(options.table));
  WEIR_ASSIGN_OR_RETURN(const auto columns, QuoteAll(connection, options.columns));
  WEIR_ASSIGN_OR_RETURN(const auto key, QuoteAll(connection, options.upsert_key));
  const std::string list = absl::StrJoin(columns, ", ");
  const std::string no_rows = fmt::format("SELECT {} FROM {} LIMIT 0", list, table);
  WEIR_ASSIGN_OR_RETURN(const auto shape, connection.Query(no_rows));
  Statements statements;
  for (int i = 0; i < PQnfields(shape.get()); ++i) {
    statements.is_bytea.push_back(PQftype(shape.get(), i) == kByteaType);
  }
  WEIR_RETURN_IF_ERROR(connection.EnsureTable(
      "weir_lanes",
      "job text, output text, lane integer, epoch bigint NOT NULL, sequence bigint NOT NULL, "
      "batch bigint, time_ms bigint, PRIMARY KEY (job, output, lane)"));
  statements.copy =
      fmt::format("COPY {} ({}) FROM STDIN", key.empty() ? table : "pg_temp.weir_rows", list);
  if (key.empty()) return statements;

  WEIR_RETURN_IF_ERROR(
      connection.Run("CREATE TEMPORARY TABLE weir_rows ON COMMIT DELETE ROWS AS " + no_rows));
  WEIR_RETURN_IF_ERROR(connection.Run("ALTER TABLE pg_temp.weir_rows ADD weir_order bigserial"));
  std::vector<std::string> updates;
  for (const std::string& column : columns) {
    if (std::ranges::count(key, column) == 0) updates.push_back(column + " = EXCLUDED." + column);
  }
  // Taking keys in order keeps two lanes from deadlocking.
  statements.merge = fmt::format(
      "INSERT INTO {0} ({1}) SELECT DISTINCT ON ({2}) {1} FROM pg_temp.weir_rows"
      " ORDER BY {2}, weir_order DESC ON CONFLICT ({2}) DO {3}",
      table, list, absl::StrJoin(key, ", "),
      updates.empty() ? "NOTHING" : "UPDATE SET " + absl::StrJoin(updates, ", "));
  WEIR_RETURN_IF_ERROR(connection.Run(statements.merge));
  return statements;
}

class PostgresWriter final : public SinkWriter<SqlRow> {
 public:
  PostgresWriter(PostgresConnection connection, Statements statements, const Lane& lane)
      : connection_(std::move(connection)),
        statements_(std::move(statements)),
        resumable_(lane.output.resumable),
        lane_{lane.output.job_id, lane.output.name, std::to_string(lane.index),
              ToText(lane.token.epoch), std::to_string(lane.token.sequence)} {}

  absl::Status Claim() {
    WEIR_ASSIGN_OR_RETURN(
        const auto claimed,
        connection_.Query("INSERT INTO weir_lanes AS old VALUES ($1, $2, $3, $4, $5)"
                          " ON CONFLICT (job, output, lane) DO UPDATE SET epoch = $4, sequence = $5"
                          " WHERE (old.epoch, old.sequence) <= ($4, $5) RETURNING batch, time_ms",
                          lane_));
    if (PQntuples(claimed.get()) == 0) {
      return absl::FailedPreconditionError(
          "the lane belongs to a later run of the job; is the checkpoint an old copy?");
    }
    if (PQgetisnull(claimed.get(), 0, 0) == 0) {
      stored_ = {BatchId(IntegerAt(claimed, 0, 0)), absl::FromUnixMillis(IntegerAt(claimed, 0, 1))};
    }
    return absl::OkStatus();
  }

  std::optional<StoredBatch> stored_batch() const override { return stored_; }

  absl::Status Begin(const Batch& /*batch*/) override {
    WEIR_RETURN_IF_ERROR(connection_.Run("BEGIN"));
    return connection_.Run(statements_.copy);
  }

  absl::Status Write(const SqlRow& row) override {
    if (row.values.size() != statements_.is_bytea.size()) {
      return Error(Code::kFailedPrecondition, "a row has {} members, and the sink has {} columns",
                   row.values.size(), statements_.is_bytea.size());
    }
    for (size_t i = 0; i < row.values.size(); ++i) {
      const std::optional<std::string>& value = row.values[i];
      if (!value) {
        buffer_ += "\\N";
      } else if (statements_.is_bytea[i]) {
        buffer_ += "\\\\x" + absl::BytesToHexString(*value);
      } else {
        buffer_ += absl::StrReplaceAll(
            *value, {{"\\", "\\\\"}, {"\t", "\\t"}, {"\n", "\\n"}, {"\r", "\\r"}});
      }
      buffer_ += i + 1 < row.values.size() ? '\t' : '\n';
    }
    return buffer_.size() < kCopyBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Commit(const Batch& batch) override {
    WEIR_RETURN_IF_ERROR(Flush());
    WEIR_RETURN_IF_ERROR(connection_.EndCopy());
    if (!statements_.merge.empty()) WEIR_RETURN_IF_ERROR(connection_.Run(statements_.merge));
    std::vector<std::string> values = lane_;
    values.push_back(ToText(batch.id));
    values.push_back(std::to_string(absl::ToUnixMillis(batch.time)));
    WEIR_ASSIGN_OR_RETURN(
        const auto marked,
        connection_.Query(
            fmt::format("UPDATE weir_lanes SET batch = $6, time_ms = $7 WHERE {} RETURNING 1",
                        kThisLane),
            values));
    if (PQntuples(marked.get()) == 0)
      return absl::UnavailableError("another writer has taken the lane");
    return connection_.Commit();
  }

  absl::Status Close() override {
    if (resumable_) return absl::OkStatus();
    return connection_.Run(fmt::format("DELETE FROM weir_lanes WHERE {}", kThisLane), lane_);
  }

 private:
  absl::Status Flush() {
    WEIR_RETURN_IF_ERROR(connection_.SendCopyData(buffer_));
    buffer_.clear();
    return absl::OkStatus();
  }

  PostgresConnection connection_;
  const Statements statements_;
  const bool resumable_;
  const std::vector<std::string> lane_;  // The parameters of kThisLane.
  std::optional<StoredBatch> stored_;
  std::string buffer_;
};

class PostgresTableSink final : public Sink<SqlRow> {
 public:
  explicit PostgresTableSink(PostgresSinkOptions options) : options_(std::move(options)) {}

  absl::StatusOr<std::string> Describe(const OutputInfo& output) const override {
    if (options_.table.empty() || options_.columns.empty()) {
      return absl::InvalidArgumentError("it needs a table and its columns");
    }
    // A job that resumes must not wait here for a lock that a frozen writer holds.
    WEIR_ASSIGN_OR_RETURN(auto connection, PostgresConnection::Open(options_.connection));
    WEIR_RETURN_IF_ERROR(connection.Run("SET lock_timeout = '1s'"));
    WEIR_RETURN_IF_ERROR(Prepare(connection, options_).status());
    return fmt::format(
        "PostgreSQL table {}, {}", options_.table,
        output.resumable ? "exactly once" : "at least once; pass --checkpoint for exactly once");
  }

  absl::StatusOr<std::unique_ptr<SinkWriter<SqlRow>>> Open(const Lane& lane) const override {
    // A frozen writer keeps its locks, so the sessions of earlier ones are ended. They are found by
    // their names, which sort by token within a lane.
    const std::string prefix = fmt::format(
        "weir {:016x} ",
        StableHash(fmt::format("{}/{}/{}", lane.output.job_id, lane.output.name, lane.index)));
    const std::string name =
        fmt::format("{}{:016x}{:016x}", prefix, lane.token.epoch.value(), lane.token.sequence);
    WEIR_ASSIGN_OR_RETURN(auto connection, PostgresConnection::Open(options_.connection, name));
    WEIR_RETURN_IF_ERROR(connection.Run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND"
        " starts_with(application_name, $1) AND application_name COLLATE \"C\" < $2",
        {prefix, name}));
    WEIR_ASSIGN_OR_RETURN(Statements statements, Prepare(connection, options_));
    auto writer =
        std::make_unique<PostgresWriter>(std::move(connection), std::move(statements), lane);
    WEIR_RETURN_IF_ERROR(writer->Claim());
    return writer;
  }

 private:
  const PostgresSinkOptions options_;
};

}  // namespace

std::shared_ptr<Sink<SqlRow>> PostgresSink(PostgresSinkOptions options) {
  return std::make_shared<PostgresTableSink>(std::move(options));
}

}  // namespace weir
