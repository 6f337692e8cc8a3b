// Certificates and keys, loaded into OpenSSL.

#ifndef WEIR_COMMON_TLS_H_
#define WEIR_COMMON_TLS_H_

#include <openssl/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace weir {

// Paths of PEM files. Any may be empty.
struct TlsFiles {
  std::string authorities;  // Also a folder. If empty, the system's are trusted.
  std::string certificate;
  std::string key;
  std::string key_password{};  // The password itself.
};

// A context for clients, with TLS 1.2 or later. Fails with InvalidArgument, naming the file.
absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeTlsContext(const TlsFiles& files);

// The reason for this thread's first OpenSSL error. Clears them all.
std::string TakeTlsError();

}  // namespace weir

#endif  // WEIR_COMMON_TLS_H_
