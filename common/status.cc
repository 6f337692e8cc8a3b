#include "common/status.h"

#include <cerrno>
#include <system_error>

namespace weir {

absl::Status SystemError(Code code, std::string_view action) {
  return Error(code, "{}: {}", action, std::generic_category().message(errno));
}

}  // namespace weir
