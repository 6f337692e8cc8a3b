// PostgreSQL as a sink and as an offset store. Link to weir::postgres.
//
// A `connection` is a libpq connection string or URI, and what it leaves out comes from PGHOST and
// the like. Keep passwords in a password file, since a job's flags travel to its executors. Names
// of tables and columns are taken as they are, case included; a table may be "schema.table".
// Of several hosts, the writable one is used, unless the string sets target_session_attrs.

#ifndef WEIR_POSTGRES_H_
#define WEIR_POSTGRES_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "weir/batch.h"
#include "weir/internal/format.h"
#include "weir/offset_store.h"
#include "weir/sink.h"

struct pg_conn;    // libpq's PGconn.
struct pg_result;  // And its PGresult.

namespace weir {

// A row's members as text, with nested pairs, tuples and structs laid out flat.
struct SqlRow {
  template <typename T>
  SqlRow(const T& row) {  // NOLINT(google-explicit-constructor): rows convert at the sink.
    Add(row);
  }

  template <typename T>
  void Add(const T& value) {
    if constexpr (internal::HasFields<T>) {
      Add(internal::Codec<T>::Tie(value));
    } else if constexpr (internal::TupleLike<T>) {
      std::apply([this](const auto&... member) { (this->Add(member), ...); }, value);
    } else if constexpr (requires {
                           *value;
                           value.has_value();
                         }) {
      if (value.has_value()) {
        Add(*value);
      } else {
        values.emplace_back();
      }
    } else {
      internal::AppendText(value, values.emplace_back().emplace());
    }
  }

  std::vector<std::optional<std::string>> values;
};

struct PostgresSinkOptions {
  std::string connection{};
  std::string table;                 // It must exist.
  std::vector<std::string> columns;  // One for each member of a row.
  // Empty to append. Otherwise the columns of a unique index: a row replaces the one that has its
  // key, and the last of a lane's rows wins.
  std::vector<std::string> upsert_key{};
  // With an upsert key: a row has one more member, a bool, and if that is true it deletes its key.
  bool deletes = false;
};

// Takes a pair, a tuple, a struct with Fields, or one value. An empty optional is NULL. Strings go
// to a bytea column as they are, and to any other as text for the server to read.
//
// It keeps one connection for each lane, and its markers in the table weir_lanes, which it creates.
// With a checkpoint it is exactly-once, and without one at-least-once. If the server refuses a
// batch for a row's data, that row is found, and is a bad row or makes its record a bad record.
std::shared_ptr<Sink<SqlRow>> PostgresSink(PostgresSinkOptions options);

// Takes over and frees the result of a libpq call. An error is Unavailable if it may pass with
// time, OutOfRange if a row's data can cause it, and otherwise FailedPrecondition.
absl::Status PostgresStatus(pg_conn* connection, pg_result* result);

// Keeps one input's positions in a table, which it creates. They only ever move forwards. After
// a failover to a server that is behind the job, calls fail with DataLoss, and a restart resumes
// from what that server has. Thread-safe.
class PostgresOffsetStore : public OffsetStore {
 public:
  struct Options {
    std::string connection{};
    std::string name;  // Tells this input's rows from those of others in the table.
    std::string table = "weir_offsets";
  };

  // Connects when first used.
  static std::shared_ptr<PostgresOffsetStore> Create(Options options);

  // Exactly-once with no checkpoint, for a job with this one input. Calls `write` inside a
  // transaction that also moves the positions to the batch's end, or does nothing if they are there
  // already. Call it at most once a batch, from any process. If another run of the job has stored
  // part of the batch, it fails with Aborted, and a restart puts that right. A batch that read
  // nothing, such as one that only closes a window, is known by its id and time instead.
  virtual absl::Status Transact(const Batch& batch,
                                const std::function<absl::Status(pg_conn*)>& write) = 0;

  // The same for the rows of a ForEachPartition, with `write(pg_conn*, std::span<const Row>)`. If
  // that returns OutOfRange, it is called on parts of the rows until those at fault are found. Then
  // nothing is committed, and BadRows is thrown.
  template <typename Row, typename Write>
  absl::Status TransactRows(const Batch& batch, std::span<const Row> rows, const Write& write) {
    return TransactParts(batch, rows.size(), [&](pg_conn* connection, size_t begin, size_t end) {
      return write(connection, rows.subspan(begin, end - begin));
    });
  }

 private:
  absl::Status TransactParts(const Batch& batch, size_t count,
                             const std::function<absl::Status(pg_conn*, size_t, size_t)>& write);
};

}  // namespace weir

#endif  // WEIR_POSTGRES_H_
