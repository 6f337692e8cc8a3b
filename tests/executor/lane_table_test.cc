#include "executor/lane_table.h"

#include <gtest/gtest.h>

namespace weir::executor {
namespace {

TEST(Openings, AnswersAtOnceIfThereAreNone) {
  Openings openings;
  openings.Begin();
  openings.End();
  int answers = 0;
  openings.AfterAll([&] { ++answers; });
  EXPECT_EQ(answers, 1);
}

TEST(Openings, AnswersOnceWhenTheLastHasEnded) {
  Openings openings;
  int answers = 0;
  openings.Begin();
  openings.Begin();
  openings.AfterAll([&] { ++answers; });
  openings.End();
  EXPECT_EQ(answers, 0);
  openings.End();
  EXPECT_EQ(answers, 1);
  openings.Begin();
  openings.End();
  EXPECT_EQ(answers, 1);
}

}  // namespace
}  // namespace weir::executor
