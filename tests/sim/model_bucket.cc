#include "tests/sim/model_bucket.h"

#include <algorithm>

#include "driver/checkpoint/log_parts.h"

namespace weir::sim {

// One way between the client and the store.
absl::Status ModelBucket::Travel() {
  if (world_.fibers.inside() && world_.now < world_.bucket_away_until) {
    ++world_.seen["a request held up by an outage"];
  }
  world_.SleepUntil(std::max(world_.now, world_.bucket_away_until) + world_.Delay() / 2);
  return before_();
}

// Tries until an answer comes. A try with none has taken effect, or will at any later time.
absl::StatusOr<bool> ModelBucket::Change(const std::function<bool()>& change) {
  while (true) {
    WEIR_RETURN_IF_ERROR(Travel());
    if (world_.Fault(40)) {
      world_.At(world_.now + absl::Milliseconds(world_.Below(int64_t{1} << world_.Below(14))),
                change);
    } else {
      const bool changed = change();
      WEIR_RETURN_IF_ERROR(Travel());
      if (!world_.Fault(40)) return changed;
      ++world_.seen["an answer from the bucket lost"];
    }
    if (world_.Fault(15)) return absl::UnavailableError("the bucket is away");
    world_.SleepUntil(world_.now + absl::Milliseconds(world_.Below(100)));
  }
}

absl::Status ModelBucket::PutIfAbsent(const std::string& name, const Parts& parts) {
  const auto object = std::make_shared<Disk::File>();
  for (std::string_view part = parts(); !part.empty(); part = parts()) object->bytes += part;
  const auto landings = std::make_shared<int>();
  const auto put = [this, name, object, landings] {
    if (!objects_.files.try_emplace(name, object).second) return false;
    if (++*landings > 1) ++world_.seen["a deleted object put again by a late try"];
    if (&objects_ == &world_.log_parts) world_.last_log_part = world_.now;
    if (world_.stormy && name.ends_with(fmt::format("-{:012}", driver::kPartsOfHead))) {
      ++world_.seen["an epoch's second head put amid faults"];
    }
    return true;
  };
  // The real client knows its own object by an id in the metadata.
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const bool created, Change(put));
    if (created) return absl::OkStatus();
    WEIR_RETURN_IF_ERROR(Travel());
    const auto found = objects_.files.find(name);
    if (found == objects_.files.end()) continue;
    return found->second == object ? absl::OkStatus() : absl::AlreadyExistsError(name);
  }
}

absl::StatusOr<std::string> ModelBucket::Get(const std::string& name, uint64_t start, size_t size) {
  WEIR_RETURN_IF_ERROR(Travel());
  return ModelFolder(objects_).Get(name, start, size);
}

// Each page shows a later moment than the last.
absl::StatusOr<std::vector<std::string>> ModelBucket::List() {
  std::vector<std::string> names;
  for (bool more = true; more;) {
    WEIR_RETURN_IF_ERROR(Travel());
    auto next = objects_.files.upper_bound(names.empty() ? "" : names.back());
    for (int64_t room = world_.Fault(4) ? 1 + world_.Below(8) : 1000;
         room > 0 && next != objects_.files.end(); --room, ++next) {
      names.push_back(next->first);
    }
    more = next != objects_.files.end();
  }
  return names;
}

absl::Status ModelBucket::Delete(const std::string& name) {
  return Change([this, name] { return objects_.files.erase(name) > 0; }).status();
}

std::unique_ptr<Storage> OpenPlace(World& world, Disk& disk, std::function<absl::Status()> before) {
  if (world.in_bucket) return std::make_unique<ModelBucket>(world, disk, std::move(before));
  return std::make_unique<ModelFolder>(disk, std::move(before));
}

}  // namespace weir::sim
