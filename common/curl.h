// Ownership of what libcurl hands out.

#ifndef WEIR_COMMON_CURL_H_
#define WEIR_COMMON_CURL_H_

#include <curl/curl.h>

#include <memory>
#include <string>

namespace weir {

struct CurlFree {
  void operator()(CURL* handle) const { curl_easy_cleanup(handle); }
  void operator()(CURLU* url) const { curl_url_cleanup(url); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
  void operator()(char* text) const { curl_free(text); }
};
template <typename T>
using Curl = std::unique_ptr<T, CurlFree>;

// Leaves only letters, digits and "-._~" as they are.
inline std::string PercentEncoded(const std::string& text) {
  const Curl<char> encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  return encoded ? encoded.get() : "";
}

// Empty if the URL has no such part.
inline std::string UrlPart(const Curl<CURLU>& url, CURLUPart which, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url.get(), which, &text, flags);
  const Curl<char> owned(text);
  return owned ? text : "";
}

}  // namespace weir

#endif  // WEIR_COMMON_CURL_H_
