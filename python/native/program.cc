#include "python/native/program.h"

#include <malloc.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "api/cli/flags.h"
#include "api/cli/job_flags.h"
#include "api/cli/program.h"
#include "common/status.h"
#include "common/topology.h"
#include "connectors/kafka/dead_letters.h"
#include "python/native/bindings.h"
#include "python/native/errors.h"
#include "python/native/function.h"
#include "python/native/shared_schemas.h"

namespace weir::python {
namespace {

// Calls a function whose ValueError is the user's mistake.
template <typename... Arg>
void CallForUser(const Function& function, const Arg&... args) {
  WithPython([&] {
    try {
      (*function)(args...);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_ValueError)) throw;
      throw std::invalid_argument(nb::str(error.value()).c_str());
    }
  });
}

void AddFlag(const std::string& name, bool is_switch, std::string default_value, std::string help,
             nb::object set) {
  const auto own = std::ranges::find(Flags(), name, &Flag::name);
  if (own != Flags().end() && !own->yields) {
    throw std::invalid_argument("--" + name + " is one of Weir's flags; choose another name");
  }
  // The flags outlast the interpreter, so this reference is never given back.
  const Function function(new nb::object(std::move(set)), [](const nb::object* /*kept*/) {});
  const auto parse = [function](const std::string& value) {
    try {
      CallForUser(function, value);
    } catch (const std::exception& error) {
      return absl::InvalidArgumentError(error.what());
    }
    return absl::OkStatus();
  };
  AddJobFlag(name, {is_switch, std::move(default_value), std::move(help), parse});
}

int RunScript(std::string name, std::vector<std::string> command, std::vector<std::string> files,
              const std::vector<std::string>& arguments, nb::object build) {
  const Program program{std::move(name), std::move(command), std::move(files),
                        /*has_global_lock=*/true};
  ShareSchemasWithExecutors();
  // Each batch of columns takes some megabytes and gives them back. By default glibc would return
  // them to the kernel each time, and page faults would then take a fifth of a simple job's time.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  const auto builder = BuilderOf(std::move(build));
  const nb::gil_scoped_release unlocked;
  return RunProgram(program, arguments, builder, KafkaDeadLetters);
}

// For each stage: its name, its parents, and the SQL of its nodes. Then the job's warnings.
auto Explain(nb::object build) {
  using Shown = std::tuple<std::string, std::vector<StageId>, std::vector<std::string>>;
  const JobDefinition job = OrRaise(DefineJob({{"brokers", "unused:9092"}, {"topics", "unused"}},
                                              BuilderOf(std::move(build)), KafkaDeadLetters));
  const Topology topology = OrRaise(Topology::Create(job.graph, kDefaultLanes));
  std::vector<Shown> stages;
  for (const Stage& stage : topology.stages()) {
    stages.emplace_back(stage.name, stage.parents, stage.sql);
  }
  return std::pair(stages, job.warnings);
}

}  // namespace

std::function<void(Job&)> BuilderOf(nb::object build) {
  return [function = Keep(std::move(build))](Job& job) { CallForUser(function, job); };
}

void BindProgram(nb::module_& module) {
  module.def("add_flag", AddFlag);
  module.def("with_shared_schemas", WithSharedSchemas);
  module.def("main", RunScript);
  module.def("explain", Explain);
}

}  // namespace weir::python
