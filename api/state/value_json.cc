#include "api/state/value_json.h"

#include <simdjson.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/format.h"
#include "weir/internal/graph.h"

namespace weir::internal {
namespace {

std::string Base64Json(std::string_view bytes) {
  return fmt::format(R"({{"base64":"{}"}})", absl::Base64Escape({bytes.data(), bytes.size()}));
}

// JSON has no number for an infinity or a NaN.
template <typename Float>
std::string FloatJson(Float value) {
  return std::isfinite(value) ? fmt::format("{}", value) : fmt::format("\"{}\"", value);
}

std::string RecordJson(ByteReader& in) {
  const Record record = Codec<Record>::Decode(in);
  if (!in.ok()) return "";
  std::vector<std::string> headers;
  for (const Header& header : record.headers()) {
    headers.push_back(fmt::format(R"({{"name":{},"value":{}}})", BytesAsJson(header.name),
                                  header.value ? BytesAsJson(*header.value) : "null"));
  }
  return fmt::format(
      R"({{"topic":{},"partition":{},"offset":{},"timestamp":{},"key":{},"value":{},"headers":[{}]}})",
      BytesAsJson(record.topic()), record.partition(), record.offset(), record.timestamp_ms(),
      record.has_key() ? BytesAsJson(record.key()) : "null",
      record.has_value() ? BytesAsJson(record.value()) : "null", absl::StrJoin(headers, ","));
}

// `type` is as "decimal(10,2)". The value is its digits, as a high and a low half.
std::string DecimalJson(const std::string& type, ByteReader& in) {
  const int64_t high = in.Zigzag();
  const absl::int128 digits = absl::MakeInt128(high, in.Varint());
  const size_t scale = std::stoul(type.substr(type.find(',') + 1));
  std::string text =
      absl::StrFormat("%0*d", static_cast<int>(scale) + 1, digits < 0 ? -digits : digits);
  if (scale > 0) text.insert(text.size() - scale, ".");
  return (digits < 0 ? "-" : "") + text;
}

std::string TimeJson(absl::Time time) {
  return absl::FormatTime("\"%Y-%m-%dT%H:%M:%E*SZ\"", time, absl::UTCTimeZone());
}

// For a type that has no parts.
std::string PlainJson(const std::string& type, ByteReader& in) {
  if (type == "string") return BytesAsJson(in.Sized());
  if (type == "json") return std::string(in.Sized());
  if (type.starts_with("int") || type == "enum") return std::to_string(in.Zigzag());
  if (type.starts_with("uint")) return std::to_string(in.Varint());
  if (type == "bool") return in.Varint() != 0 ? "true" : "false";
  if (type == "float32") return FloatJson(Codec<float>::Decode(in));
  if (type == "float64") return FloatJson(Codec<double>::Decode(in));
  if (type == "Record") return RecordJson(in);
  if (type.starts_with("message ")) return Base64Json(in.Sized());
  if (type == "time") return TimeJson(Codec<absl::Time>::Decode(in));
  if (type == "seconds") return TimeJson(absl::FromUnixSeconds(in.Zigzag()));
  if (type == "milliseconds") return TimeJson(absl::FromUnixMillis(in.Zigzag()));
  if (type == "microseconds") return TimeJson(absl::FromUnixMicros(in.Zigzag()));
  if (type == "nanoseconds") return TimeJson(absl::FromUnixNanos(in.Zigzag()));
  if (type == "date") return '"' + absl::FormatCivilTime(absl::CivilDay(1970) + in.Zigzag()) + '"';
  if (type.starts_with("decimal(")) return DecimalJson(type, in);
  throw std::runtime_error("this program knows no type '" + type + "'");
}

}  // namespace

struct ValueJson::Shape {
  Shape(const TypeParts& all, const std::string& path) {
    if (const auto found = all.find(path); found != all.end()) type = found->second;
    const auto name = all.find(std::string(StateNode::kNameOf) + path);
    label = BytesAsJson(name != all.end() ? name->second : path.substr(path.rfind('.') + 1));
    const std::string prefix = path + ".";
    for (auto it = all.lower_bound(prefix); it != all.end() && it->first.starts_with(prefix);
         ++it) {
      const std::string step = it->first.substr(prefix.size());
      if (uint64_t number = 0; step == "item" || absl::SimpleAtoi(step, &number)) {
        parts[number] = std::make_unique<Shape>(all, it->first);
      }
    }
  }

  std::string Read(ByteReader& in) const {
    if (type == "optional") return in.Varint() == 0 ? "null" : parts.at(0)->Read(in);
    if (type == "struct") return ReadStruct(in);
    std::vector<std::string> items;
    if (type == "vector") {
      for (uint64_t n = in.Varint(); n > 0 && in.ok(); --n) items.push_back(parts.at(0)->Read(in));
    } else if (type.starts_with("tuple of ")) {
      for (const auto& [index, part] : parts) items.push_back(part->Read(in));
    } else {
      return PlainJson(type, in);
    }
    return "[" + absl::StrJoin(items, ",") + "]";
  }

  // Skips numbers that it does not know, as the codec does.
  std::string ReadStruct(ByteReader& in) const {
    std::vector<std::string> fields;
    for (uint64_t number = in.Varint(); number != 0; number = in.Varint()) {
      ByteReader field(in.Sized());
      const auto part = parts.find(number);
      if (part == parts.end()) continue;
      fields.push_back(part->second->label + ":" + part->second->Read(field));
      if (!field.ok()) in.Fail();
    }
    return "{" + absl::StrJoin(fields, ",") + "}";
  }

  std::string type;
  std::string label;  // As a field: its name or else its number, in quotes.
  std::map<uint64_t, std::unique_ptr<const Shape>> parts;  // An only item is number 0.
};

ValueJson::ValueJson(const TypeParts& parts, const std::string& path)
    : shape_(std::make_shared<Shape>(parts, path)) {}

std::string ValueJson::operator()(std::string_view bytes) const {
  ByteReader in(bytes);
  std::string json = Read(in);
  if (!in.empty()) throw std::runtime_error("a stored value is longer than the state's type");
  return json;
}

std::string ValueJson::Read(ByteReader& in) const {
  std::string json = shape_->Read(in);
  if (!in.ok()) throw std::runtime_error("a stored value is not of the state's type");
  return json;
}

std::string BytesAsJson(std::string_view bytes) {
  return simdjson::validate_utf8(bytes) ? nlohmann::json(bytes).dump() : Base64Json(bytes);
}

}  // namespace weir::internal
