#include "common/storage/s3/signature.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <string_view>

#include "absl/strings/escaping.h"

namespace weir::s3 {
namespace {

std::string HexSha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(hash.data()), nullptr,
             EVP_sha256(), nullptr);
  return absl::BytesToHexString(hash);
}

std::string HmacSha256(const std::string& key, std::string_view text) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(hash.data()), nullptr);
  return hash;
}

}  // namespace

void Sign(HttpRequest& request, const Address& address, const Fields& query,
          const Credentials& credentials, const std::string& region, absl::Time now) {
  const std::string path = address.path.empty() ? "/" : address.path;
  const std::string query_text = QueryText(query);
  request.url = address.origin() + path + (query.empty() ? "" : "?") + query_text;

  const std::string time = absl::FormatTime("%Y%m%dT%H%M%SZ", now, absl::UTCTimeZone());
  const std::string day = time.substr(0, 8);
  const std::string body_hash = HexSha256(request.body);
  request.headers["host"] = address.host;
  request.headers["x-amz-content-sha256"] = body_hash;
  request.headers["x-amz-date"] = time;
  if (!credentials.token.empty()) request.headers["x-amz-security-token"] = credentials.token;
  std::string names;
  std::string lines;
  for (const auto& [name, value] : request.headers) {
    names += (names.empty() ? "" : ";") + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path,
                                            query_text, lines, names, body_hash);

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  std::string signature = "AWS4" + credentials.secret;
  for (const std::string& step : std::initializer_list<std::string>{
           day, region, "s3", "aws4_request",
           fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, HexSha256(canonical))}) {
    signature = HmacSha256(signature, step);
  }
  request.headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credentials.key_id, scope, names, absl::BytesToHexString(signature));
}

}  // namespace weir::s3
