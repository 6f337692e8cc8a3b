#include "common/kafka/config.h"

#include "tests/support.h"

namespace weir::kafka {
namespace {

TEST(ParseProperties, AFileAsPeopleSaveItEqualsACleanOne) {
  const auto saved =
      ParseProperties("\xEF\xBB\xBF# note\r\n\r\n client.id = a b \r\nsasl.password=x=#y");
  ASSERT_THAT(saved, IsOk());
  EXPECT_EQ(*saved, (Properties{{"client.id", "a b"}, {"sasl.password", "x=#y"}}));
}

TEST(ParseProperties, NamesTheLineAndTheCause) {
  EXPECT_THAT(ParseProperties("\nclient.idd=a"), FailsSaying("line 2"));
  EXPECT_THAT(ParseProperties("client.idd=a"), FailsSaying("client.idd"));
  EXPECT_THAT(ParseProperties("client.id"), FailsSaying("name=value"));
  EXPECT_THAT(ParseProperties({"\xFF\xFE"
                               "a\0",
                               4}),
              FailsSaying("save it as UTF-8"));
}

TEST(UseNativeClient, LeavesSecuredClustersToLibrdkafka) {
  const Properties secured = {{"security.protocol", "SSL"}};
  EXPECT_TRUE(*UseNativeClient(ReaderChoice::kAuto, {{"security.protocol", "PLAINTEXT"}}));
  EXPECT_FALSE(*UseNativeClient(ReaderChoice::kAuto, secured));
  EXPECT_THAT(UseNativeClient(ReaderChoice::kNative, secured), FailsSaying("--reader=auto"));
}

}  // namespace
}  // namespace weir::kafka
