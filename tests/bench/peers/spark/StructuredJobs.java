import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.sum;
import static org.apache.spark.sql.functions.window;

import java.time.Instant;
import java.util.Map;
import org.apache.spark.api.java.function.ForeachFunction;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.DataStreamReader;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.streaming.StreamingQueryListener;
import org.apache.spark.sql.streaming.StreamingQueryProgress;
import org.apache.spark.sql.streaming.Trigger;
import scala.Tuple2;

/** The benchmarks' jobs on Spark Structured Streaming, in micro-batches. */
public final class StructuredJobs {
  public static void main(String[] arguments) throws Exception {
    SparkSession spark = SparkSession.builder()
                             .config(Sparks.settings())
                             .config("spark.sql.streaming.noDataMicroBatches.enabled", false)
                             .getOrCreate();
    spark.streams().addListener(new StreamingQueryListener() {
      @Override
      public void onQueryProgress(QueryProgressEvent event) {
        StreamingQueryProgress batch = event.progress();
        Peer.progress(Instant.parse(batch.timestamp()).toEpochMilli(), batch.numInputRows(), 0,
            batch.batchDuration());
      }

      @Override
      public void onQueryStarted(QueryStartedEvent event) {}

      @Override
      public void onQueryTerminated(QueryTerminatedEvent event) {}
    });
    Rounds.run(() -> run(spark));
  }

  private static void run(SparkSession spark) throws Exception {
    DataStreamReader reader = spark.readStream().format("kafka").options(
        Map.of("subscribe", Peer.TOPIC, "startingOffsets", "earliest"));
    Peer.consumerSettings().forEach((name, value) -> reader.option("kafka." + name, value));
    // A task asks for offsets on the connection where its last fetch may still be waiting for data.
    reader.option("kafka.fetch.max.wait.ms", 0);
    if (Peer.RECORDS > 0)
      reader.option("maxOffsetsPerTrigger", Peer.DRAIN_BATCH);
    Dataset<Row> input = reader.load();
    DataStreamWriter<Row> writer = switch (Peer.WORK) {
      case "filter" -> filter(input);
      case "words" -> words(input);
      case "campaigns" -> campaigns(input);
      case "keys" -> printUpdates(input.groupBy(col("value").cast("string")).count());
      default -> mirror(input);
    };
    StreamingQuery query = writer.option("checkpointLocation", Peer.newFolder())
                               .trigger(Peer.RECORDS > 0 ? Trigger.AvailableNow()
                                                         : Trigger.ProcessingTime(Peer.INTERVAL_MS))
                               .start();
    query.awaitTermination();
    Rounds.end();
  }

  private static DataStreamWriter<Row> eachBatch(
      Dataset<Row> rows, VoidFunction<Dataset<Row>> action) {
    return rows.writeStream().foreachBatch((VoidFunction2<Dataset<Row>, Long>) (batch, id) -> {
      Rounds.begin();
      action.call(batch);
    });
  }

  private static void print(Dataset<Row> counts) {
    counts.foreach((ForeachFunction<Row>) row -> Peer.print(row.getString(0), row.getLong(1)));
  }

  private static DataStreamWriter<Row> printUpdates(Dataset<Row> totals) {
    return eachBatch(totals, StructuredJobs::print).outputMode("update");
  }

  private static Dataset<Row> tally(Dataset<Row> input) {
    MapPartitionsFunction<byte[], Tuple2<String, Long>> count =
        rows -> Sparks.tally(rows, value -> value);
    return input.select("value")
        .as(Encoders.BINARY())
        .mapPartitions(count, Encoders.tuple(Encoders.STRING(), Encoders.LONG()))
        .toDF("key", "count");
  }

  private static DataStreamWriter<Row> filter(Dataset<Row> input) {
    Dataset<Row> matches = input.where(col("value").cast("string").contains(Tally.Matches.TEXT));
    return eachBatch(matches.select(), batch -> Peer.print("", batch.count()));
  }

  private static DataStreamWriter<Row> words(Dataset<Row> input) {
    return eachBatch(tally(input), batch -> print(batch.groupBy("key").sum("count")));
  }

  private static DataStreamWriter<Row> campaigns(Dataset<Row> input) {
    return printUpdates(tally(input)
            .withColumn("time", expr("timestamp_millis(bigint(split_part(key, '\\t', 2)))"))
            .withWatermark("time", Views.MAX_DELAY_MS + " milliseconds")
            .groupBy(window(col("time"), Views.WINDOW_MS + " milliseconds"), col("key"))
            .agg(sum("count").as("count"))
            .select("key", "count"));
  }

  private static DataStreamWriter<Row> mirror(Dataset<Row> input) {
    DataStreamWriter<Row> writer = input.select("key", "value", "partition")
                                       .coalesce(Peer.CORES)
                                       .writeStream()
                                       .format("kafka")
                                       .option("topic", Peer.outputTopic())
                                       .option("asyncProgressTrackingEnabled", true);
    Peer.producerSettings().forEach((name, value) -> writer.option("kafka." + name, value));
    return writer;
  }
}
