// A two-phase sink whose parts are in Python. Its rows are whole batches, as that code encodes
// them.

#include <nanobind/stl/string.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "python/native/arrow.h"
#include "python/native/bindings.h"
#include "python/native/function.h"
#include "python/native/rows.h"
#include "weir/internal/staging.h"

namespace weir::python {
namespace {

// A ValueError is a mistake in the job.
template <typename Step>
auto StatusOfPython(const Step& step) -> absl::StatusOr<decltype(step())> {
  try {
    return WithPython([&]() -> absl::StatusOr<decltype(step())> {
      try {
        return step();
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_ValueError)) throw;
        return absl::InvalidArgumentError(nb::str(error.value()).c_str());
      }
    });
  } catch (const OutageError& error) {
    return absl::UnavailableError(error.what());
  } catch (const std::exception& error) {
    return absl::UnknownError(error.what());
  }
}

template <typename Text>
nb::list BytesOf(std::span<const Text> texts) {
  nb::list list;
  for (const Text& text : texts) list.append(nb::bytes(text.data(), text.size()));
  return list;
}

class ChunkEncoder final : public internal::Consumer<Rows> {
 public:
  ChunkEncoder(const internal::Wiring& wiring, const Function& target)
      : out_(wiring.children), target_(target) {}

  void operator()(const Rows& rows) override {
    std::string_view chunk;
    const Function owner = WithPython([&] {
      const nb::object encoded = target_->attr("encode")(RowsToPython(rows.array, rows.type));
      const nb::object view = nb::steal(PyMemoryView_FromObject(encoded.ptr()));
      if (!view.is_valid()) throw nb::python_error();
      const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
      chunk = {static_cast<const char*>(buffer.buf), static_cast<size_t>(buffer.len)};
      return Keep(view);
    });
    out_.Emit(chunk);
  }

 private:
  internal::Downstream<std::string_view> out_;
  const Function& target_;
};

class PythonWriter final : public StagingWriter<std::string_view> {
 public:
  explicit PythonWriter(Function writer) : writer_(std::move(writer)) {}

  absl::Status Write(std::span<const std::string_view> chunks) override {
    return StatusOfPython([&] { return writer_->attr("write")(BytesOf(chunks)).is_none(); })
        .status();
  }

  absl::StatusOr<std::string> Stage() override {
    return StatusOfPython([&] {
      const auto staged = nb::cast<nb::bytes>(writer_->attr("stage")());
      return std::string(staged.c_str(), staged.size());
    });
  }

 private:
  const Function writer_;
};

class PythonSink final : public TwoPhaseSink<std::string_view> {
 public:
  explicit PythonSink(Function target) : target_(std::move(target)) {}

  absl::StatusOr<std::string> Describe(const OutputInfo& output) const override {
    return StatusOfPython([&] { return nb::cast<std::string>(Call("describe", output)); });
  }

  absl::StatusOr<BatchId> CommittedBatch(const OutputInfo& output) const override {
    return StatusOfPython(
        [&] { return BatchId(nb::cast<int64_t>(Call("committed_batch", output))); });
  }

  absl::Status Commit(const OutputInfo& output, BatchId batch,
                      std::span<const std::string> staged) const override {
    return StatusOfPython(
               [&] { return Call("commit", output, batch.value(), BytesOf(staged)).is_none(); })
        .status();
  }

  absl::StatusOr<std::unique_ptr<StagingWriter<std::string_view>>> Open(
      const OutputInfo& output, BatchId first) const override {
    return StatusOfPython(
        [&] { return std::make_unique<PythonWriter>(Keep(Call("open", output, first.value()))); });
  }

 private:
  template <typename... Arg>
  nb::object Call(const char* method, const OutputInfo& output, const Arg&... args) const {
    return target_->attr(method)(output.job_id, output.name, args...);
  }

  const Function target_;
};

void WriteInTwoPhases(const RowStream& stream, std::string name, nb::object object) {
  const Function target = Keep(std::move(object));
  internal::AddTwoPhaseOutput<std::string_view>(
      *stream.graph, stream.Add<ChunkEncoder, std::string_view>({.verb = "encode"}, target),
      std::move(name), std::make_shared<PythonSink>(target));
}

}  // namespace

void BindTwoPhase(nb::module_& module) { module.def("write_in_two_phases", WriteInTwoPhases); }

}  // namespace weir::python
