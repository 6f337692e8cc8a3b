#ifndef WEIR_EXECUTOR_SESSION_H_
#define WEIR_EXECUTOR_SESSION_H_

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "common/rpc/control.h"
#include "common/rpc/peer.h"
#include "common/topology.h"
#include "executor/blocks/block_store.h"

namespace weir::executor {

// What stays the same for as long as the executor serves one driver.
struct Session {
  std::shared_ptr<rpc::DriverLink> link;
  Topology topology;
  Epoch epoch;
  std::string job_id;
  std::string address;  // This executor's.
  rpc::PeerClient* peers;
  absl::Duration peer_timeout;
  std::unique_ptr<BlockStore> blocks;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_SESSION_H_
