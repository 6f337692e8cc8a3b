#include "common/storage/storage.h"

#include <utility>

#include "common/file.h"
#include "common/status.h"

namespace weir {

std::string Storage::Locate(const std::string& name) const { return Path(location()) / name; }

absl::Status Storage::DeleteAll(const std::vector<std::string>& names) {
  for (const std::string& name : names) WEIR_RETURN_IF_ERROR(Delete(name));
  return absl::OkStatus();
}

absl::Status PutIfAbsent(Storage& storage, const std::string& name, std::string_view bytes) {
  return storage.PutIfAbsent(name, [&bytes] { return std::exchange(bytes, {}); });
}

absl::Status Trim(Storage& storage, const std::function<bool(const std::string&)>& needed) {
  std::vector<std::string> names = storage.List().value_or(std::vector<std::string>());
  std::erase_if(names, needed);
  return storage.DeleteAll(names);
}

}  // namespace weir
