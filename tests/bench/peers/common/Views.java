import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.io.NumberInput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import java.util.function.ObjLongConsumer;

/** The Yahoo benchmark's views, by "campaign TAB start TAB end", for the ads of examples/ads.h. */
final class Views implements Tally {
  static final long WINDOW_MS = 10_000;
  static final long MAX_DELAY_MS = 10_000;

  private static final int CAMPAIGNS = 100;
  private static final JsonFactory JSON = new JsonFactory();
  private static final Map<String, Integer> CAMPAIGN_OF_AD = new HashMap<>();

  static {
    for (int ad = 0; ad < 10 * CAMPAIGNS; ad++) CAMPAIGN_OF_AD.put(id('a', ad), ad / 10);
  }

  private final Map<Long, long[]> counts = new HashMap<>();

  private static String id(char kind, long number) {
    return "%c0000000-0000-4000-8000-%012d".formatted(kind, number);
  }

  /**
   * A view's time and campaign as one number, or -1 for another event. Reads no more than it must.
   */
  static long parse(byte[] event) {
    String ad = null;
    try (JsonParser json = JSON.createParser(event)) {
      json.nextToken();
      for (String name; (name = json.nextFieldName()) != null;) {
        json.nextToken();
        if (name.equals("ad_id")) {
          ad = json.getText();
        } else if (name.equals("event_type") && !json.getText().equals("view")) {
          return -1;
        } else if (name.equals("event_time")) {
          Integer campaign = CAMPAIGN_OF_AD.get(ad);
          return campaign == null ? -1
                                  : NumberInput.parseLong(json.getText()) * CAMPAIGNS + campaign;
        }
      }
      return -1;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static long timeOf(long view) {
    return view / CAMPAIGNS;
  }

  static long startOf(String key) {
    return Long.parseLong(key.split("\t")[1]);
  }

  @Override
  public void add(byte[] event) {
    long view = parse(event);
    if (view >= 0)
      add(view);
  }

  void add(long view) {
    long window = timeOf(view) / WINDOW_MS;
    counts.computeIfAbsent(window * CAMPAIGNS + view % CAMPAIGNS, key -> new long[1])[0]++;
  }

  @Override
  public void drain(ObjLongConsumer<String> out) {
    counts.forEach((key, count) -> {
      long start = key / CAMPAIGNS * WINDOW_MS;
      out.accept(id('c', key % CAMPAIGNS) + '\t' + start + '\t' + (start + WINDOW_MS), count[0]);
    });
    counts.clear();
  }
}
