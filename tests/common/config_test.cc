#include "common/kafka/config.h"

#include "common/kafka/security.h"
#include "tests/support.h"

namespace weir::kafka {
namespace {

absl::StatusOr<Properties> Load(const std::string& text) {
  return LoadProperties(TemporaryFile(text).path());
}

TEST(LoadProperties, AFileAsPeopleSaveItEqualsACleanOne) {
  for (const char* text : {"\xEF\xBB\xBF# note\r\n\r\n client.id = a b \r\nsasl.password=x=#y",
                           "client.id\t=a b\rsasl.password=x=#y\r"}) {
    const auto saved = Load(text);
    ASSERT_THAT(saved, IsOk());
    EXPECT_EQ(*saved, (Properties{{"client.id", "a b"}, {"sasl.password", "x=#y"}}));
  }
}

TEST(LoadProperties, NamesTheLineAndTheCause) {
  EXPECT_THAT(Load("\nclient.idd=a"), FailsSaying("line 2"));
  EXPECT_THAT(Load("client.idd=a"), FailsSaying("client.idd"));
  EXPECT_THAT(Load("client.id"), FailsSaying("name=value"));
  EXPECT_THAT(Load(std::string("\xFF\xFE") + 'a' + '\0'), FailsSaying("save it as UTF-8"));
  EXPECT_THAT(Load(std::string((1 << 20) + 1, '\n')), FailsSaying("limit"));
}

TEST(LoadProperties, KeepsAMistypedSecretOutOfItsError) {
  for (const char* text :
       {"sasl.password: hunter2=", "sasl.pasword=hunter2", "hunter2", "hunter2=="}) {
    EXPECT_THAT(Load(text),
                testing::AllOf(FailsSaying("line 1"), testing::Not(FailsSaying("hunter2"))));
  }
}

TEST(NativeObstacle, IsWhatOnlyLibrdkafkaCanDo) {
  EXPECT_EQ(NativeObstacle({{"security.protocol", "SASL_SSL"}, {"sasl.mechanism", "PLAIN"}}),
            std::nullopt);
  EXPECT_EQ(NativeObstacle({{"security.protocol", "sasl_plaintext"}}), "sasl.mechanism=GSSAPI");
  EXPECT_EQ(NativeObstacle({{"security.protocol", "ssl"}, {"ssl.crl.location", "x"}}),
            "ssl.crl.location");
}

}  // namespace
}  // namespace weir::kafka
