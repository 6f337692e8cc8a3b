// The XML in the answers of S3 and STS.

#ifndef WEIR_COMMON_STORAGE_S3_XML_H_
#define WEIR_COMMON_STORAGE_S3_XML_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::s3 {

class Xml {
 public:
  Xml() = default;
  // Text that is not a whole document, or that has a DTD, gives one with no elements.
  explicit Xml(std::string_view text);

  std::string_view root() const;

  // The texts of the elements whose paths end with `path`, such as "Contents/Key".
  std::vector<std::string> All(std::string_view path) const;
  // Empty if there is none.
  std::string First(std::string_view path) const;

 private:
  // Each one's path, as "/Error/Code", and text, in the order in which they end.
  std::vector<std::pair<std::string, std::string>> elements_;
};

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_XML_H_
