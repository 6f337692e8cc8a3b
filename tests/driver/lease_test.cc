#include "driver/checkpoint/lease.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "common/hash.h"
#include "driver/checkpoint/adopt.h"
#include "driver/checkpoint/log_stores.h"
#include "tests/sim/model_disk.h"
#include "tests/support.h"

namespace weir::driver {
namespace {

// On SMB, reading a file that another has locked fails.
TEST(Lease, AStandbySeesTheLeaderRunWithoutReadingTheLockedFile) {
  const Path folder = testing::TempDir() + "weir-" + RandomId();
  ASSERT_THAT(CreateFolders(folder), IsOk());
  const std::unique_ptr<Folder> directory = PosixFolder(folder);
  const std::unique_ptr<LogStore> store = FolderLog(*directory);
  const auto acquire = [&] {
    return Lease::Acquire(*store, NewJob("job"), absl::Seconds(2),
                          [](bool running, absl::Duration pause) {
                            absl::SleepFor(pause);
                            return running ? absl::CancelledError("it runs") : absl::OkStatus();
                          });
  };
  auto leader = acquire();
  ASSERT_THAT(leader, IsOk());
  const Fd reads(inotify_init1(IN_CLOEXEC));
  const Path locked = folder / NameOf(kLeasePrefix, (*leader)->checkpoint().epoch());
  ASSERT_GE(inotify_add_watch(reads.get(), locked.c_str(), IN_ACCESS), 0);
  EXPECT_THAT(acquire(), FailsSaying("it runs"));
  int event_bytes = -1;
  ioctl(reads.get(), FIONREAD, &event_bytes);
  EXPECT_EQ(event_bytes, 0);
  leader->reset();
  EXPECT_THAT(acquire(), IsOk());
  EXPECT_THAT(RemoveFile(folder), IsOk());
}

TEST(Lease, AStandbyWhoseOwnReadWasSlowStillWaitsAWholePeriod) {
  sim::Disk disk;
  sim::ModelFolder folder(disk);
  const std::unique_ptr<LogStore> store = FolderLog(folder);
  const auto leader = TakeOver(*store, Epoch(), NewJob("job"));
  ASSERT_THAT(leader, IsOk());
  Standby standby(*store, NewJob("job"), absl::Seconds(5));
  // The tries at 0 and at 10 take 6 s each.
  for (const int second : {0, 6, 8, 10, 16, 18, 20}) {
    EXPECT_EQ(*standby.TryToTakeOver(absl::FromUnixSeconds(second)), nullptr) << second;
  }
  EXPECT_NE(*standby.TryToTakeOver(absl::FromUnixSeconds(21)), nullptr);
}

}  // namespace
}  // namespace weir::driver
