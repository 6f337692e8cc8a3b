#include "executor/receiver/receiver_host.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/status.h"
#include "executor/receiver/kafka_receiver.h"

namespace weir::executor {
namespace {

void RunReceiver(const JobDefinition& job, const Session& session,
                 const proto::ReceiverOrders::Run& run, Intake& intake) {
  const std::vector<const Node*> inputs = session.topology.inputs();
  const Node& input = **std::ranges::find(inputs, run.input(), &Node::name);
  intake.End(CatchExceptions([&] {
    if (input.receiver != nullptr) return input.receiver->Run(intake);
    return RunKafkaReceiver(job, input.kafka, session.job_id,
                            {run.topics().begin(), run.topics().end()}, intake);
  }));
}

}  // namespace

void ReceiverHost::Obey(const std::shared_ptr<const Session>& session,
                        const proto::ReceiverOrders& orders) {
  std::map<int64_t, std::shared_ptr<Intake>> unwanted = std::exchange(runs_, {});
  for (const proto::ReceiverOrders::Run& run : orders.runs()) {
    const bool known = runs_.insert(unwanted.extract(run.number())).inserted;
    std::shared_ptr<Intake>& intake = runs_[run.number()];
    if (!known) intake = std::make_shared<Intake>(session, job_.settings, run);
    intake->Obey(orders, run);
    if (known) continue;
    threads_.push_back(std::async(std::launch::async, [this, session, run, intake] {
      RunReceiver(job_, *session, run, *intake);
    }));
  }
  for (const auto& [number, intake] : unwanted) intake->Abandon();
  threads_.remove_if([](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
}

}  // namespace weir::executor
