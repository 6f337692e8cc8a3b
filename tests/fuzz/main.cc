// libFuzzer's entry points: weir-fuzz CORPUS. The folder's name chooses the target.

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "common/log.h"
#include "tests/fuzz/targets.h"

namespace {

bool (*run)(std::string_view) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  weir::ConfigureLog("fuzz", weir::Severity::kError);
  const std::filesystem::path last((*argv)[*argc - 1]);
  // A file in the folder is an input to try again.
  const std::filesystem::path corpus = is_directory(last) ? last : last.parent_path();
  const weir::fuzz::Target target = weir::fuzz::Targets().at(corpus.filename());
  for (size_t i = 0; i < target.seeds.size(); ++i) {
    std::ofstream(corpus / ("seed-" + std::to_string(i))) << target.seeds[i];
  }
  run = target.run;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run({reinterpret_cast<const char*>(data), size});
  return 0;
}
