#include "weir/record.h"

#include "weir/internal/bytes.h"

namespace weir {

std::vector<Header> Record::headers() const {
  std::vector<Header> headers;
  for (internal::ByteReader in(data_.headers); !in.empty();) {
    Header& header = headers.emplace_back(Header{in.Nullable(), std::nullopt});
    if (const std::string_view value = in.Nullable(); value.data() != nullptr) header.value = value;
  }
  return headers;
}

}  // namespace weir
