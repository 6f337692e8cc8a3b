import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.ObjLongConsumer;

/** Counts within one task, ahead of the shuffle. It makes no object for a key that it has seen. */
interface Tally {
  void add(byte[] value);

  /** Passes on each key with its count, and forgets them. */
  void drain(ObjLongConsumer<String> out);

  static Tally create() {
    return switch (Peer.WORK) {
      case "filter" -> new Matches();
      case "words" -> new Words();
      case "campaigns" -> new Views();
      default -> throw new IllegalArgumentException("no tally for " + Peer.WORK);
    };
  }

  final class Matches implements Tally {
    static final String TEXT = "river";
    private long count;

    @Override
    public void add(byte[] value) {
      // The copy and the search are both vectorised, which beats a loop over the bytes.
      if (new String(value, StandardCharsets.ISO_8859_1).contains(TEXT))
        count++;
    }

    @Override
    public void drain(ObjLongConsumer<String> out) {
      out.accept("", count);
      count = 0;
    }
  }

  final class Words implements Tally {
    private static final class Word {
      byte[] bytes;
      int from;
      int to;
      int hash;
      long count;

      @Override
      public int hashCode() {
        return hash;
      }

      @Override
      public boolean equals(Object other) {
        return other instanceof Word w && Arrays.equals(bytes, from, to, w.bytes, w.from, w.to);
      }
    }

    private final Map<Word, Word> words = new HashMap<>();
    private final Word probe = new Word();

    @Override
    public void add(byte[] value) {
      int from = 0;
      int hash = 0;
      for (int i = 0; i < value.length; i++) {
        byte c = value[i];
        if (c > ' ' || (c != ' ' && (c < '\t' || c > '\r'))) {
          hash = 31 * hash + c;
          continue;
        }
        if (i > from)
          count(value, from, i, hash);
        from = i + 1;
        hash = 0;
      }
      if (value.length > from)
        count(value, from, value.length, hash);
    }

    private void count(byte[] value, int from, int to, int hash) {
      probe.bytes = value;
      probe.from = from;
      probe.to = to;
      probe.hash = hash;
      Word word = words.get(probe);
      if (word == null) {
        word = new Word();
        word.bytes = Arrays.copyOfRange(value, from, to);
        word.to = to - from;
        word.hash = hash;
        words.put(word, word);
      }
      word.count++;
    }

    @Override
    public void drain(ObjLongConsumer<String> out) {
      for (Word word : words.keySet()) {
        out.accept(new String(word.bytes, StandardCharsets.ISO_8859_1), word.count);
      }
      words.clear();
    }
  }
}
