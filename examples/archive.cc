// Writes topics to JSON Lines files. With --checkpoint, exactly once.

#include <cstdint>
#include <stdexcept>
#include <string>

#include "absl/flags/flag.h"
#include "weir/weir.h"

ABSL_FLAG(std::string, output_dir, "", "The directory to write, which all executors must share.");
ABSL_FLAG(uint16_t, roll_mb, 128, "A file appears once it is this large.");
ABSL_FLAG(absl::Duration, roll_age, absl::Minutes(1), "A file appears once it is this old.");

int main(int argc, char** argv) {
  return weir::Main(argc, argv, [](weir::Job& job) {
    const std::string directory = absl::GetFlag(FLAGS_output_dir);
    if (directory.empty()) throw std::invalid_argument("give --output_dir=DIR");
    job.Kafka().Write("archive", weir::JsonLinesSink({
                                     .directory = directory,
                                     .roll_bytes = int64_t{absl::GetFlag(FLAGS_roll_mb)} << 20,
                                     .roll_age = absl::GetFlag(FLAGS_roll_age),
                                 }));
  });
}
