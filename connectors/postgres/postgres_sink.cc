// A lane's marker is its row in weir_lanes, which also names the lane's newest writer. A batch's
// transaction updates the row only if it still names this one. The lane's signer is a second row,
// whose output has ".signer" after its name.

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/fencing.h"
#include "common/hash.h"
#include "common/status.h"
#include "connectors/postgres/postgres_connection.h"
#include "connectors/postgres/postgres_narrowing.h"
#include "weir/postgres.h"

namespace weir {
namespace {

constexpr Oid kByteaType = 17;
// Rows are kept until the server has taken them, so that one that it refuses can be found.
constexpr size_t kCopyBytes = 8 << 20;
constexpr const char* kThisLane =
    "job = $1 AND output = $2 AND lane = $3 AND epoch = $4 AND sequence = $5";

FencingToken TokenAt(const PostgresConnection::Result& result, int column) {
  return {Epoch(IntegerAt(result, 0, column)), IntegerAt(result, 0, column + 1)};
}

// What a connection needs to write to the table.
struct Statements {
  std::string copy;
  std::string merge;  // Empty when appending.
  std::vector<bool> is_bytea;
  // A row may break a deferred constraint only until a later one comes, as a child may until its
  // parent does, so part of a batch cannot be judged by those.
  bool rows_depend_on_later_ones = false;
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
  WEIR_ASSIGN_OR_RETURN(const auto deferred,
                        connection.Query("SELECT 1 FROM pg_constraint WHERE conrelid = $1::regclass"
                                         " AND condeferred AND confrelid IN (0, conrelid)",
                                         {table}));
  statements.rows_depend_on_later_ones = PQntuples(deferred.get()) > 0;
  WEIR_RETURN_IF_ERROR(connection.EnsureTable(
      "weir_lanes",
      "job text, output text, lane integer, epoch bigint NOT NULL, sequence bigint NOT NULL, "
      "batch bigint, time_ms bigint, PRIMARY KEY (job, output, lane)"));
  statements.copy =
      fmt::format("COPY {} ({}{}) FROM STDIN", key.empty() ? table : "pg_temp.weir_rows", list,
                  options.deletes ? ", weir_deletes" : "");
  if (options.deletes) statements.is_bytea.push_back(false);
  if (key.empty()) return statements;

  WEIR_RETURN_IF_ERROR(
      connection.Run("CREATE TEMPORARY TABLE weir_rows ON COMMIT DELETE ROWS AS " + no_rows));
  WEIR_RETURN_IF_ERROR(connection.Run(
      "ALTER TABLE pg_temp.weir_rows ADD weir_order bigserial, ADD weir_deletes boolean"));
  std::vector<std::string> updates;
  for (const std::string& column : columns) {
    if (std::ranges::count(key, column) == 0) updates.push_back(column + " = EXCLUDED." + column);
  }
  // Taking keys in order keeps two lanes from deadlocking.
  const std::string keys = absl::StrJoin(key, ", ");
  const std::string deletion = fmt::format(
      ", weir_gone AS (DELETE FROM {0} WHERE ({1}) IN (SELECT {1} FROM weir_last WHERE "
      "weir_deletes))",
      table, keys);
  statements.merge = fmt::format(
      "WITH weir_taken AS (DELETE FROM pg_temp.weir_rows RETURNING *), weir_last AS"
      " (SELECT DISTINCT ON ({2}) * FROM weir_taken ORDER BY {2}, weir_order DESC){3}"
      " INSERT INTO {0} ({1}) SELECT {1} FROM weir_last WHERE weir_deletes IS NOT TRUE"
      " ORDER BY {2} ON CONFLICT ({2}) DO {4}",
      table, list, keys, options.deletes ? deletion : "",
      updates.empty() ? "NOTHING" : "UPDATE SET " + absl::StrJoin(updates, ", "));
  WEIR_RETURN_IF_ERROR(connection.Run(statements.merge));
  return statements;
}

class PostgresWriter final : public SinkWriter<SqlRow>, public SigningWriter, public BulkWriter {
 public:
  PostgresWriter(PostgresConnection connection, Statements statements, const Lane& lane)
      : connection_(std::move(connection)),
        statements_(std::move(statements)),
        resumable_(lane.output.resumable),
        lane_{lane.output.job_id, lane.output.name, std::to_string(lane.index),
              ToText(lane.token.epoch), std::to_string(lane.token.sequence)} {}

  absl::Status Claim(FencingToken token) {
    const std::vector<std::string> key(lane_.begin(), lane_.begin() + 3);
    WEIR_RETURN_IF_ERROR(connection_.Run("BEGIN ISOLATION LEVEL READ COMMITTED"));
    // The update changes nothing, and locks the row.
    WEIR_ASSIGN_OR_RETURN(
        const auto old,
        connection_.Query("INSERT INTO weir_lanes AS old VALUES ($1, $2, $3, 0, 0)"
                          " ON CONFLICT (job, output, lane) DO UPDATE SET epoch = old.epoch"
                          " RETURNING epoch, sequence, coalesce(batch, 0), coalesce(time_ms, 0)",
                          key));
    WEIR_RETURN_IF_ERROR(CheckMayReplace(token, TokenAt(old, 0)));
    stored_ = {BatchId(IntegerAt(old, 0, 2)), absl::FromUnixMillis(IntegerAt(old, 0, 3))};
    held_ = stored_.id;
    WEIR_ASSIGN_OR_RETURN(
        const auto signature,
        connection_.Query("WITH taken AS (UPDATE weir_lanes SET epoch = $4, sequence = $5"
                          " WHERE job = $1 AND output = $2 AND lane = $3)"
                          " SELECT epoch, sequence FROM weir_lanes"
                          " WHERE job = $1 AND output = $2 || '.signer' AND lane = $3",
                          lane_));
    if (PQntuples(signature.get()) > 0) signer_ = TokenAt(signature, 0);
    return connection_.Commit();
  }

  std::optional<StoredBatch> stored_batch() const override { return stored_; }
  std::optional<FencingToken> signer() const override { return signer_; }

  absl::Status Sign() override {
    return RunOnThisLane(
        fmt::format("WITH mine AS (SELECT * FROM weir_lanes WHERE {} FOR UPDATE)"
                    " INSERT INTO weir_lanes SELECT job, output || '.signer', lane, epoch, sequence"
                    " FROM mine ON CONFLICT (job, output, lane)"
                    " DO UPDATE SET epoch = $4, sequence = $5 RETURNING 1",
                    kThisLane));
  }

  absl::Status Begin(const Batch& /*batch*/) override {
    rows_sent_ = 0;
    return connection_.Run("BEGIN");
  }

  void OnRefusal(Refuse refuse) override { refuse_ = std::move(refuse); }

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
    row_starts_.push_back(buffer_.size());
    return buffer_.size() < kCopyBytes ? absl::OkStatus() : SendRows();
  }

  absl::Status SendRows() override {
    const size_t count = row_starts_.size() - 1;
    if (count == 0) return absl::OkStatus();
    const auto refused = [this](size_t row, const absl::Status& why) {
      std::string_view text = TextOfRows(row, row + 1);
      text.remove_suffix(1);
      if (!refuse_) return absl::FailedPreconditionError(why.message());
      return refuse_(rows_sent_ + static_cast<int64_t>(row), text, ToText(why));
    };
    absl::Status status =
        WriteAllButRefused(connection_.get(), count, !statements_.rows_depend_on_later_ones,
                           std::bind_front(&PostgresWriter::Copy, this), refused);
    // From Write(), OutOfRange would blame the row that happened to fill the buffer.
    if (absl::IsOutOfRange(status)) return absl::FailedPreconditionError(status.message());
    rows_sent_ += static_cast<int64_t>(count);
    buffer_.clear();
    row_starts_.resize(1);
    return status;
  }

  absl::Status Commit(const Batch& batch) override {
    WEIR_RETURN_IF_ERROR(SendRows());
    WEIR_RETURN_IF_ERROR(RunOnThisLane(
        fmt::format("UPDATE weir_lanes SET batch = {}, time_ms = {} WHERE {} RETURNING 1", batch.id,
                    absl::ToUnixMillis(batch.time), StillAsLeft())));
    held_ = batch.id;
    return connection_.Commit();
  }

  // A server that has gone may have taken batches with it, which only opening the lane again shows.
  absl::Status Idle() override { return connection_.CheckAlive(); }

  absl::Status Close() override {
    if (!resumable_) {
      return connection_.Run(fmt::format("DELETE FROM weir_lanes WHERE {}", kThisLane), lane_);
    }
    return RunOnThisLane(fmt::format("SELECT 1 FROM weir_lanes WHERE {}", StillAsLeft()));
  }

 private:
  // Behind a proxy, the server can change under a connection that stays open.
  std::string StillAsLeft() const {
    return fmt::format("{} AND coalesce(batch, 0) = {}", kThisLane, held_);
  }

  // For a statement that returns a row unless the lane's own has changed.
  absl::Status RunOnThisLane(const std::string& sql) {
    WEIR_ASSIGN_OR_RETURN(const auto result, connection_.Query(sql, lane_));
    if (PQntuples(result.get()) > 0) return absl::OkStatus();
    return absl::UnavailableError("another writer has taken the lane, or its marker has changed");
  }

  std::string_view TextOfRows(size_t begin, size_t end) const {
    return std::string_view(buffer_).substr(row_starts_[begin],
                                            row_starts_[end] - row_starts_[begin]);
  }

  absl::Status Copy(size_t begin, size_t end) {
    WEIR_RETURN_IF_ERROR(connection_.Copy(statements_.copy, TextOfRows(begin, end)));
    return statements_.merge.empty() ? absl::OkStatus() : connection_.Run(statements_.merge);
  }

  PostgresConnection connection_;
  const Statements statements_;
  const bool resumable_;
  const std::vector<std::string> lane_;  // The parameters of kThisLane.
  StoredBatch stored_;
  std::optional<FencingToken> signer_;
  BatchId held_;

  Refuse refuse_;
  int64_t rows_sent_ = 0;  // Of this batch, refused ones included.
  std::string buffer_;
  std::vector<size_t> row_starts_ = {0};  // And last, where the next row will start.
};

class PostgresTableSink final : public Sink<SqlRow> {
 public:
  explicit PostgresTableSink(PostgresSinkOptions options) : options_(std::move(options)) {}

  absl::StatusOr<std::string> Describe(const OutputInfo& output) const override {
    if (options_.table.empty() || options_.columns.empty()) {
      return absl::InvalidArgumentError("it needs a table and its columns");
    }
    if (options_.deletes && options_.upsert_key.empty()) {
      return absl::InvalidArgumentError("it deletes by key, so give it an upsert_key");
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
    // A frozen writer keeps its locks, so the sessions of all that this one may replace are ended.
    // They are found by their names, which sort by token within a lane.
    const std::string prefix = fmt::format(
        "weir {:016x} ",
        StableHash(fmt::format("{}/{}/{}", lane.output.job_id, lane.output.name, lane.index)));
    const auto name_of = [&prefix](FencingToken token) {
      return fmt::format("{}{:016x}{:016x}", prefix, token.epoch.value(), token.sequence);
    };
    const std::string name = name_of(lane.token);
    const FencingToken last_of_run{lane.token.epoch,
                                   RunOf(lane.token).sequence + (kTokensOfRun - 1)};
    WEIR_ASSIGN_OR_RETURN(auto connection, PostgresConnection::Open(options_.connection, name));
    WEIR_RETURN_IF_ERROR(connection.Run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND"
        " starts_with(application_name, $1) AND application_name COLLATE \"C\" NOT BETWEEN $2 AND "
        "$3",
        {prefix, name, name_of(last_of_run)}));
    WEIR_ASSIGN_OR_RETURN(Statements statements, Prepare(connection, options_));
    auto writer =
        std::make_unique<PostgresWriter>(std::move(connection), std::move(statements), lane);
    WEIR_RETURN_IF_ERROR(writer->Claim(lane.token));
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
