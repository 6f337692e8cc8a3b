// Putting an object if it is absent, in one request or in parts.

#ifndef WEIR_COMMON_STORAGE_S3_UPLOAD_H_
#define WEIR_COMMON_STORAGE_S3_UPLOAD_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/storage/s3/client.h"
#include "common/storage/storage.h"

namespace weir::s3 {

// One put, for one thread. Its object carries a random id. A request whose answer is lost may have
// made the object, which the next try then meets, and the id tells that object from another's.
class Upload {
 public:
  Upload(const Client& client, std::string key);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  // Aborts a multipart upload that was not completed.
  ~Upload();

  // Call one of these, once. The second uses a multipart upload however small the object is.
  // Aborted means that the store has dropped the parts.
  absl::Status Put(const Storage::Parts& parts);
  absl::Status PutAsOnePart(std::string_view bytes);

  // Whether the object under the key is this put's. NotFound if there is none.
  absl::StatusOr<bool> IsOwn() const;

 private:
  absl::Status SendPart(std::string_view bytes);
  absl::Status Complete();
  // Sends the request that makes the object, with the condition.
  absl::Status Publish(Request request);

  const Client& client_;
  const std::string key_;
  const std::string id_;
  std::string upload_id_;  // Empty unless there is a multipart upload to complete or abort.
  int part_count_ = 0;
  std::string part_list_;  // As XML.
};

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_UPLOAD_H_
