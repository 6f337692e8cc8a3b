// Reading Protobuf values: records.Map(&weir::Record::value).Map(weir::ParseProtobuf<Sale>).

#ifndef WEIR_PROTOBUF_H_
#define WEIR_PROTOBUF_H_

#include <stdexcept>
#include <string>
#include <string_view>

namespace weir {

namespace internal {

std::string_view ProtobufPayload(std::string_view bytes);

}  // namespace internal

// Takes Confluent's framing too, and ignores its schema id and message indexes. Throws
// std::invalid_argument if the bytes are not such a message, or are a tombstone's. Thread-safe.
template <typename Message>
Message ParseProtobuf(std::string_view bytes) {
  const std::string_view payload = internal::ProtobufPayload(bytes);
  Message message;
  if (!message.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) {
    throw std::invalid_argument("it is not a Protobuf " + std::string(message.GetTypeName()));
  }
  return message;
}

}  // namespace weir

#endif  // WEIR_PROTOBUF_H_
