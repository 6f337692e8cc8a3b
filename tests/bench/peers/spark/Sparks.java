import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** What the two kinds of Spark job share. */
public final class Sparks {
  /** Without its native library, Hadoop would start a chmod process for each file. */
  public static final class QuickFiles extends RawLocalFileSystem {
    @Override
    public void setPermission(Path path, FsPermission permission) {}
  }

  static SparkConf settings() {
    return new SparkConf()
        .setAppName(Peer.WORK)
        .setMaster("local[*]")
        .set("spark.driver.host", "127.0.0.1")
        .set("spark.driver.bindAddress", "127.0.0.1")
        .set("spark.ui.enabled", "false")
        .set("spark.log.level", "WARN")
        .set("spark.local.dir", Peer.FOLDER.toString())
        .set("spark.locality.wait", "0")
        .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .set("spark.hadoop.fs.file.impl", QuickFiles.class.getName())
        .set("spark.sql.warehouse.dir", Peer.FOLDER.toString())
        .set("spark.sql.adaptive.enabled", "false")
        .set("spark.sql.shuffle.partitions", String.valueOf(Peer.CORES))
        .set("spark.sql.streaming.checkpointFileManagerClass",
            "org.apache.spark.sql.execution.streaming.checkpointing."
                + "FileSystemBasedCheckpointFileManager");
  }

  static <T> Iterator<Tuple2<String, Long>> tally(Iterator<T> rows, Function<T, byte[]> value) {
    Tally tally = Tally.create();
    while (rows.hasNext()) tally.add(value.apply(rows.next()));
    List<Tuple2<String, Long>> counts = new ArrayList<>();
    tally.drain((key, count) -> counts.add(new Tuple2<>(key, count)));
    return counts.iterator();
  }
}
