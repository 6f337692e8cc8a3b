#ifndef WEIR_TESTS_SIM_MODEL_BUCKET_H_
#define WEIR_TESTS_SIM_MODEL_BUCKET_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/storage/storage.h"
#include "tests/sim/world.h"

namespace weir::sim {

// One process's client of an object store, with the retries of common/storage/s3. On a fiber,
// requests and answers take time, and all else goes on meanwhile. `before` runs ahead of each, and
// can fail it.
class ModelBucket final : public Storage {
 public:
  ModelBucket(World& world, Disk& objects, std::function<absl::Status()> before)
      : world_(world), objects_(objects), before_(std::move(before)) {}

  std::string location() const override { return "s3://model"; }
  absl::Status Prepare() override { return Travel(); }
  absl::Status PutIfAbsent(const std::string& name, const Parts& parts) override;
  absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) override;
  absl::StatusOr<std::vector<std::string>> List() override;
  absl::Status Delete(const std::string& name) override;

 private:
  absl::Status Travel();
  absl::StatusOr<bool> Change(const std::function<bool()>& change);

  World& world_;
  Disk& objects_;
  const std::function<absl::Status()> before_;
};

// A ModelBucket or a ModelFolder, as the world has it.
std::unique_ptr<Storage> OpenPlace(World& world, Disk& disk, std::function<absl::Status()> before);

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_BUCKET_H_
