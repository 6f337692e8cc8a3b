#include "common/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <filesystem>
#include <new>
#include <system_error>

#include "common/status.h"

namespace weir {

std::string TakeTlsError() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason == nullptr ? "the connection was closed" : reason;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeTlsContext(const TlsFiles& files) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  const auto bad = [](const std::string& path, const char* wanted) {
    return Error(Code::kInvalidArgument, "bad certificate: cannot use {} ({}); it must be {}", path,
                 TakeTlsError(), wanted);
  };

  const char* authorities = files.authorities.c_str();
  std::error_code ignored;
  if ((files.authorities.empty() ? SSL_CTX_set_default_verify_paths(context)
       : std::filesystem::is_directory(authorities, ignored)
           ? SSL_CTX_load_verify_dir(context, authorities)
           : SSL_CTX_load_verify_file(context, authorities)) != 1) {
    return bad(files.authorities, "certificates in PEM");
  }
  if (files.certificate.empty() && files.key.empty()) return owner;
  if (files.certificate.empty() || files.key.empty()) {
    return absl::InvalidArgumentError("bad certificate: give both a certificate and its key");
  }
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1) {
    return bad(files.certificate, "a certificate in PEM");
  }
  // Even an empty password keeps OpenSSL from asking at the terminal.
  std::string password = files.key_password;
  SSL_CTX_set_default_passwd_cb_userdata(context, password.data());
  const int loaded = SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM);
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  if (loaded != 1 || SSL_CTX_check_private_key(context) != 1) {
    return bad(files.key, "the certificate's key in PEM, with the right password if it has one");
  }
  return owner;
}

}  // namespace weir
