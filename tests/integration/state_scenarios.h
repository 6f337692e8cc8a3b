#ifndef WEIR_TESTS_INTEGRATION_STATE_SCENARIOS_H_
#define WEIR_TESTS_INTEGRATION_STATE_SCENARIOS_H_

#include "weir/weir.h"

// With --state_dir, writes running counts and windows to its folders "running", "event" and
// "clock". They depend only on the records' partitions and offsets.
void WriteStates(const weir::Stream<weir::Record>& records);

// Counts each value since the job began. For each batch, prints how many of its values have been
// seen how often.
void CountKeys(const weir::Stream<std::string_view>& keys);

#endif  // WEIR_TESTS_INTEGRATION_STATE_SCENARIOS_H_
