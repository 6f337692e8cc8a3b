import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.TableFunction;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Runs each file of Flink SQL that is named on a line of the pipe "work", as one of Rounds' rounds.
 *
 * <p>A file may have statements "SET name=value", and ends with its one INSERT. Two settings are
 * this program's own. "peer.side" is the file that side_lookup reads. "peer.stop_after" is zero if
 * the job ends by itself, and otherwise the number of records that it is to read.
 */
public final class FlinkSql {
  private static final long CLOCK_WINDOW_MS = 10_000;
  private static final AtomicLong READ = new AtomicLong();

  public static void main(String[] arguments) {
    try (BufferedReader pipe = Files.newBufferedReader(Path.of(Peer.WORK))) {
      for (String file; (file = pipe.readLine()) != null;) run(Files.readString(Path.of(file)));
    } catch (Throwable e) {
      e.printStackTrace();
      System.exit(1); // Flink's threads would keep the JVM alive.
    }
    System.exit(0);
  }

  private static void run(String script) throws Exception {
    Map<String, String> settings = new HashMap<>(Map.of("restart-strategy.type", "none",
        "execution.checkpointing.dir", "file://" + Peer.newFolder(), "io.tmp.dirs",
        Peer.newFolder(), "rest.bind-address", "127.0.0.1", "jobmanager.bind-host", "127.0.0.1",
        "taskmanager.bind-host", "127.0.0.1"));
    List<String> statements = new ArrayList<>();
    for (String statement : script.split(";\n")) {
      if (statement.startsWith("SET ")) {
        String[] setting = statement.substring(4).split("=", 2);
        settings.put(setting[0], setting[1]);
      } else {
        statements.add(statement);
      }
    }
    Configuration configuration = Configuration.fromMap(settings);
    TableEnvironment flink = StreamTableEnvironment.create(
        StreamExecutionEnvironment.createLocalEnvironment(Peer.CORES, configuration),
        EnvironmentSettings.newInstance().withConfiguration(configuration).build());
    flink.createTemporarySystemFunction("count_char", CountChar.class);
    flink.createTemporarySystemFunction("side_lookup", new SideLookup(settings.get("peer.side")));
    READ.set(0);
    System.gc(); // So that this job does not pay for the state of the one before.
    TableResult result = null;
    for (String statement : statements) result = flink.executeSql(statement);
    JobClient job = result.getJobClient().orElseThrow();
    var end = job.getJobExecutionResult();
    long records = Long.parseLong(settings.get("peer.stop_after"));
    if (records > 0) {
      while (READ.get() < records && !end.isDone()) Thread.sleep(50);
      if (!end.isDone())
        stopAfterWindow(job);
    }
    end.get(20, TimeUnit.MINUTES);
    Rounds.end();
  }

  /** Lets the last window by the clock close. The idle time before it does is not measured. */
  private static void stopAfterWindow(JobClient job) throws Exception {
    Thread.sleep(1000); // For the records that have been read to reach their window.
    Rounds.idle(Math.max(0, CLOCK_WINDOW_MS - System.currentTimeMillis() % CLOCK_WINDOW_MS - 20));
    Thread.sleep(200);
    job.stopWithSavepoint(false, "file://" + Peer.newFolder(), SavepointFormatType.NATIVE).get();
  }

  /** Called by Kafka's consumer once for each poll that has records. */
  public static final class Reads implements ConsumerInterceptor<byte[], byte[]> {
    @Override
    public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
      Rounds.begin();
      READ.addAndGet(records.count());
      return records;
    }

    @Override
    public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
  }

  public static final class CountChar extends ScalarFunction {
    public long eval(String text, String character) {
      long count = 0;
      for (int at = -1; (at = text.indexOf(character, at + 1)) >= 0;) count++;
      return count;
    }
  }

  /** Gives the value that a CSV file with a header has for a key. */
  @DataTypeHint(value = "STRING", bridgedTo = StringData.class)
  public static final class SideLookup extends TableFunction<StringData> {
    private final String file;
    private transient Map<Long, StringData> values;

    SideLookup(String file) {
      this.file = file;
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      values = new HashMap<>();
      List<String> lines = Files.readAllLines(Path.of(file));
      for (String line : lines.subList(1, lines.size())) {
        String[] fields = line.split(",");
        values.put(Long.parseLong(fields[0]), StringData.fromString(fields[1]));
      }
    }

    public void eval(Long key) {
      StringData value = values.get(key);
      if (value != null)
        collect(value);
    }
  }
}
