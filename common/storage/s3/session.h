// What all the buckets in a process share: settings, connections and current credentials.

#ifndef WEIR_COMMON_STORAGE_S3_SESSION_H_
#define WEIR_COMMON_STORAGE_S3_SESSION_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/mutex.h"
#include "common/storage/s3/config.h"
#include "common/storage/s3/credentials.h"
#include "common/storage/s3/http.h"

namespace weir::s3 {

// Thread-safe.
class Session {
 public:
  // The one for these environment variables. It lasts as long as the process.
  static absl::StatusOr<Session*> For(const Fields& variables);

  Session(Fields variables, Config config);

  const Config& config() const { return config_; }
  HttpPool& http() { return http_; }

  // One caller renews them when that is due. The others go on with the old ones meanwhile, as all
  // do if it fails before those expire. The error is Unavailable if trying again may help.
  absl::StatusOr<std::shared_ptr<const Credentials>> CurrentCredentials(const GivesUp& gives_up);

  // Notes that the store has refused them, so that they are not used again without asking the
  // source.
  void Discard(const std::shared_ptr<const Credentials>& credentials);

  // Logs it, unless another was logged in the last 10 s.
  void Warn(std::string_view text);

 private:
  // Whether what is held can be used.
  bool usable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Fields variables_;
  const Config config_;
  HttpPool http_;

  Mutex mutex_;
  CondVar fetched_;
  bool fetching_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<const Credentials> held_ ABSL_GUARDED_BY(mutex_);
  // These two are by the system's clock, which also runs while the machine sleeps.
  absl::Time renew_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Time usable_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Time next_warning_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_SESSION_H_
