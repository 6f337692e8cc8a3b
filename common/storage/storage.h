// Where a checkpoint's files are kept. It asks for no more than an object store can do.

#ifndef WEIR_COMMON_STORAGE_STORAGE_H_
#define WEIR_COMMON_STORAGE_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weir {

// A flat set of named files that never change once they are put. Thread-safe. Errors are those of
// common/file.h.
class Storage {
 public:
  // Returns the next part of a file, valid until the next call, or nothing at its end.
  using Parts = std::function<std::string_view()>;

  virtual ~Storage() = default;

  // Where it is, for messages.
  virtual std::string location() const = 0;

  // Makes the place exist. Only a driver calls it, so an executor that does not share the driver's
  // storage fails with NotFound instead of writing where nobody will look.
  virtual absl::Status Prepare() = 0;

  // The file is durable once this succeeds. Fails with AlreadyExists if the name is taken. After a
  // failure or a crash, a part of it may be left.
  virtual absl::Status PutIfAbsent(const std::string& name, const Parts& parts) = 0;

  // Returns fewer than `size` bytes if the file ends first.
  virtual absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) = 0;

  // In no order.
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;

  // Succeeds if there is no such file. After a crash, the file may be back.
  virtual absl::Status Delete(const std::string& name) = 0;

  // The same for each, in any order.
  virtual absl::Status DeleteAll(const std::vector<std::string>& names);

  std::string Locate(const std::string& name) const;
};

// Puts a file of one part.
absl::Status PutIfAbsent(Storage& storage, const std::string& name, std::string_view bytes);

// Deletes the files that are not `needed`. What cannot be listed is left for the next time.
absl::Status Trim(Storage& storage, const std::function<bool(const std::string&)>& needed);

}  // namespace weir

#endif  // WEIR_COMMON_STORAGE_STORAGE_H_
