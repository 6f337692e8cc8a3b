import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/**
 * Runs a job several times in one JVM, and measures each run from its first read to its last
 * result. That leaves out the start of the JVM and of the job, and the compilers' threads.
 */
final class Rounds {
  interface Job {
    void run() throws Exception;
  }

  private static int number;
  private static boolean begun;
  private static long startNanos;
  private static double startCpu;

  /** Warms up with whole rounds: for 20 seconds at least, or eight rounds. */
  static void run(Job job) throws Exception {
    // The engine's own threads would keep the JVM alive after a failure.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    long warm = System.nanoTime() + 20_000_000_000L;
    do {
      job.run();
    } while (System.nanoTime() < warm && number() < 8);
    for (int i = 0; i < Integer.getInteger("runs"); i++) job.run();
    System.exit(0);
  }

  static synchronized int number() {
    return number;
  }

  /** Only a round's first call counts. */
  static synchronized void begin() {
    if (begun)
      return;
    begun = true;
    startCpu = cpuSeconds();
    startNanos = System.nanoTime();
  }

  /** Sleeps, and leaves that time and what the JVM does in it out of the round. */
  static void idle(long millis) throws InterruptedException {
    double cpu = cpuSeconds();
    Thread.sleep(millis);
    synchronized (Rounds.class) {
      startCpu += cpuSeconds() - cpu;
      startNanos += millis * 1_000_000;
    }
  }

  /** Prints "# SECONDS CPU_SECONDS" after the round's results. */
  static synchronized void end() {
    Peer.print("# " + (System.nanoTime() - startNanos) / 1e9 + " " + (cpuSeconds() - startCpu));
    Peer.flush();
    begun = false;
    number++;
  }

  private static double cpuSeconds() {
    var system =
        (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
      return (system.getProcessCpuTime() - threads.mapToLong(Rounds::compilerNanos).sum()) / 1e9;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static long compilerNanos(Path thread) {
    try {
      if (!Files.readString(thread.resolve("comm")).contains("CompilerThre"))
        return 0;
      return Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
    } catch (IOException e) {
      return 0; // The thread has ended, which a compiler's does not.
    }
  }
}
