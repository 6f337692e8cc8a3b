#include "driver/scheduler/executor_loads.h"

#include <algorithm>
#include <ranges>

namespace weir::driver {
namespace {

std::optional<ExecutorLoads::Rank> FirstOutside(const std::set<ExecutorLoads::Rank>& ranking,
                                                const std::set<ExecutorId>& avoid) {
  for (const ExecutorLoads::Rank& rank : ranking) {
    if (!avoid.contains(rank.second)) return rank;
  }
  return std::nullopt;
}

}  // namespace

ExecutorLoads::ExecutorLoads(const Executors& executors) {
  for (const auto& [id, executor] : executors) {
    Entry& entry = entries_[id] = {.slots = static_cast<double>(executor.slots())};
    const Rank rank(entry.next_load(), id);
    all_.insert(rank);
    const auto join = [&](const std::string& name) {
      Ranking& host = hosts_[name];
      if (host.insert(rank).second) entry.hosts.push_back(&host);
    };
    std::ranges::for_each(executor.aliases(), join);
    join(executor.address());
  }
}

bool ExecutorLoads::IsOf(const Executors& executors) const {
  return std::ranges::equal(std::views::keys(entries_), std::views::keys(executors));
}

void ExecutorLoads::Add(ExecutorId id, int64_t count) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  const Rank before(entry.next_load(), id);
  entry.count += count;
  const auto rerank = [&](Ranking* ranking) {
    Ranking::node_type node = ranking->extract(before);
    node.value().first = entry.next_load();
    ranking->insert(std::move(node));
  };
  rerank(&all_);
  std::ranges::for_each(entry.hosts, rerank);
}

double ExecutorLoads::LoadOf(ExecutorId id) const {
  const Entry& entry = entries_.at(id);
  return static_cast<double>(entry.count) / entry.slots;
}

std::optional<ExecutorLoads::Rank> ExecutorLoads::Least(const std::set<ExecutorId>& avoid) const {
  return FirstOutside(all_, avoid);
}

std::optional<ExecutorLoads::Rank> ExecutorLoads::LeastAt(std::span<const std::string> names,
                                                          const std::set<ExecutorId>& avoid) const {
  std::optional<Rank> least;
  for (const std::string& name : names) {
    const auto host = hosts_.find(name);
    if (host == hosts_.end()) continue;
    const std::optional<Rank> first = FirstOutside(host->second, avoid);
    if (first && (!least || first < least)) least = first;
  }
  return least;
}

}  // namespace weir::driver
