// Reading JSON values, with simdjson:
//
//   records.Map([](const weir::Record& record) { return weir::Json(record.value()); })
//       .Map([](const weir::Json& sale) { return int64_t{sale["cents"]}; });

#ifndef WEIR_JSON_H_
#define WEIR_JSON_H_

#include <simdjson.h>

#include <memory>
#include <string_view>

namespace weir {

// A parsed document. Elements and strings taken from it are valid for as long as it lives, and as
// a row it lives until the operators after it have returned. For one thread. It cannot cross a
// shuffle. Converting an element that is missing, or of another type, throws.
class Json {
 public:
  // Takes Confluent's framing too, and ignores its schema id. Throws std::invalid_argument if the
  // bytes are not JSON, or are a tombstone's.
  explicit Json(std::string_view bytes);

  simdjson::dom::element root() const { return root_; }
  simdjson::simdjson_result<simdjson::dom::element> operator[](std::string_view name) const {
    return root_[name];
  }

 private:
  struct Recycle {
    void operator()(simdjson::dom::parser* parser) const;
  };

  std::unique_ptr<simdjson::dom::parser, Recycle> parser_;
  simdjson::dom::element root_;
};

}  // namespace weir

#endif  // WEIR_JSON_H_
