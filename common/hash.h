#ifndef WEIR_COMMON_HASH_H_
#define WEIR_COMMON_HASH_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// Keys hash to this many groups, and a lane is a run of groups. It is also the most lanes.
inline constexpr uint32_t kKeyGroups = 1024;

// XXH3 with no seed: the same in every process and release.
uint64_t StableHash(std::string_view bytes);

inline uint32_t GroupOfKey(std::string_view key) {
  return static_cast<uint32_t>(StableHash(key) % kKeyGroups);
}

// A lane has the groups from its own first up to that of the next.
constexpr uint32_t FirstGroupOfLane(uint32_t lane, uint32_t lanes) {
  return (lane * kKeyGroups + lanes - 1) / lanes;
}

constexpr uint32_t LaneOfGroup(uint32_t group, uint32_t lanes) {
  return group * lanes / kKeyGroups;
}

// 128-bit XXH3, as 32 hexadecimal digits.
std::string Fingerprint(std::string_view bytes);

// Of the files' contents. It tells one build of a program from another.
std::string FilesFingerprint(const std::vector<std::string>& paths);

// 32 hexadecimal digits that no other call gives.
std::string RandomId();

uint32_t Crc32c(std::string_view bytes);

}  // namespace weir

#endif  // WEIR_COMMON_HASH_H_
