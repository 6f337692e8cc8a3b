import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** The exactly-once mirror on Kafka Streams. */
public final class StreamsJobs {
  public static void main(String[] arguments) throws Exception {
    Rounds.run(StreamsJobs::run);
  }

  private static void run() throws Exception {
    Properties settings = new Properties();
    Peer.consumerSettings().forEach((name, value) -> settings.put("consumer." + name, value));
    Peer.producerSettings().forEach((name, value) -> settings.put("producer." + name, value));
    settings.put("bootstrap.servers", Peer.BROKERS);
    settings.put("application.id", UUID.randomUUID().toString());
    settings.put("consumer.heartbeat.interval.ms", 500);
    settings.put("state.dir", Peer.newFolder());
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("num.stream.threads", Peer.CORES);
    settings.put("buffered.records.per.partition", 100_000);
    settings.put("commit.interval.ms", Peer.CHECKPOINT_MS);
    settings.put("producer.transaction.timeout.ms", 60_000);

    LongAdder seen = new LongAdder();
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(Peer.TOPIC, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .peek((key, value) -> seen.increment())
        .to(Peer.outputTopic(), Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    // Closing commits.
    try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
      streams.pause();
      streams.start();
      while (!isBalanced(streams)) Thread.sleep(20);
      Rounds.begin();
      streams.resume();
      while (seen.sum() < Peer.RECORDS) Thread.sleep(20);
    }
    Rounds.end();
  }

  private static boolean isBalanced(KafkaStreams streams) {
    return streams.state() == KafkaStreams.State.RUNNING
        && streams.metadataForLocalThreads().stream().allMatch(
            thread -> thread.activeTasks().size() >= Peer.PARTITIONS / Peer.CORES);
  }
}
