// Prints "word<TAB>count" for every word of each batch.

#include <string_view>

#include "weir/weir.h"
#include "words.h"

namespace {

void SplitWords(const weir::Record& record, weir::Emitter<std::string_view>& emit) {
  ForEachWord(record.value(), emit);
}

}  // namespace

int main(int argc, char** argv) {
  return weir::Main(argc, argv, [](weir::Job& job) {
    job.Kafka().FlatMap(SplitWords).CountByValue().Write("counts", weir::ConsoleSink());
  });
}
