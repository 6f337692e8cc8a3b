// The made-up advertisements that weir-campaigns knows and `weir-feed --ads` shows.

#ifndef WEIR_EXAMPLES_ADS_H_
#define WEIR_EXAMPLES_ADS_H_

#include <string>

inline constexpr int kAds = 1000;
inline constexpr int kAdsPerCampaign = 10;

// In the form of a UUID, as the benchmark's ids are.
inline std::string MadeUpId(char kind, int number) {
  const std::string digits = std::to_string(number);
  return kind + std::string("0000000-0000-4000-8000-") + std::string(12 - digits.size(), '0') +
         digits;
}

inline std::string AdId(int ad) { return MadeUpId('a', ad); }
inline std::string CampaignOf(int ad) { return MadeUpId('c', ad / kAdsPerCampaign); }

#endif  // WEIR_EXAMPLES_ADS_H_
