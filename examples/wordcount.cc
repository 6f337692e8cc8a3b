// Prints "word<TAB>count" for every word of each batch.

#include "weir/weir.h"
#include "words.h"

int main(int argc, char** argv) {
  return weir::Main(argc, argv, [](weir::Job& job) {
    job.Kafka().FlatMap(SplitWords).CountByValue().Write("counts", weir::ConsoleSink());
  });
}
