#include "driver/checkpoint/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "common/status.h"

namespace weir::driver {
namespace {

struct Pulse {
  Epoch epoch;
  std::string beat;
  friend bool operator==(const Pulse&, const Pulse&) = default;
};

// Empty if the lease has no holder.
absl::StatusOr<std::optional<std::string>> ReadBeat(const Path& path) {
  const absl::StatusOr<Fd> file = OpenFile(path, O_RDONLY);
  const absl::StatusOr<std::string> beat = file.ok() ? ReadFile(path, 1 << 20) : file.status();
  if (absl::IsNotFound(beat.status())) return std::nullopt;
  WEIR_RETURN_IF_ERROR(beat.status());
  // A holder locks the file before its first beat, so an empty one may be about to be locked.
  if (!beat->empty() && flock(file->get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  return *beat;
}

// A beat that fails can only hand the job to a standby, so errors are left to the log's writes.
void Beat(const Fd& file, int64_t count) {
  const std::string text = fmt::format("{:019}\n", count);
  if (pwrite(file.get(), text.data(), text.size(), 0) > 0) fdatasync(file.get());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Lease>> Lease::Acquire(
    Directory& directory, const proto::Snapshot& fresh, absl::Duration period,
    const std::function<absl::Status(bool running)>& wait) {
  std::optional<Pulse> last;
  absl::Time changed;
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const Epoch epoch, LatestEpoch(directory));
    WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> beat,
                          ReadBeat(directory.path() / LeaseName(epoch)));
    const Pulse pulse{epoch, beat.value_or("")};
    const bool running = last && last != pulse;
    if (std::exchange(last, pulse) != pulse) changed = Now();
    if (!beat || Now() - changed >= period) {
      absl::StatusOr<Checkpoint> claimed = Checkpoint::Claim(directory, epoch, fresh);
      if (claimed.ok()) {
        WEIR_ASSIGN_OR_RETURN(Fd file,
                              OpenFile(directory.path() / LeaseName(claimed->epoch()), O_WRONLY));
        flock(file.get(), LOCK_EX);
        Beat(file, 0);
        return std::unique_ptr<Lease>(new Lease(*std::move(claimed), std::move(file), period));
      }
      if (!absl::IsAborted(claimed.status())) return claimed.status();
    }
    WEIR_RETURN_IF_ERROR(wait(running));
  }
}

Lease::Lease(Checkpoint checkpoint, Fd file, absl::Duration period)
    : checkpoint_(std::move(checkpoint)), file_(std::move(file)), heartbeat_([this, period] {
        for (int64_t count = 1; !released_.Wait(period / 10); ++count) Beat(file_, count);
      }) {}

}  // namespace weir::driver
