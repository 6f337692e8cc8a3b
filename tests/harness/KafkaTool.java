import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * What the tests need from the Java client.
 *
 * <pre>
 * BROKERS send TOPIC CODEC...          sends each input line once in each codec, as key and value
 * BROKERS lead TOPIC PARTITION BROKER  makes that one of three brokers the partition's leader
 * BROKERS quota CLIENT BYTES           holds that client id to so many fetched bytes a second
 * </pre>
 */
public class KafkaTool {
  public static void main(String[] args) throws Exception {
    if (args[1].equals("lead")) {
      lead(args[0], new TopicPartition(args[2], Integer.parseInt(args[3])),
          Integer.parseInt(args[4]));
      return;
    }
    if (args[1].equals("quota")) {
      quota(args[0], args[2], Double.parseDouble(args[3]));
      return;
    }
    String text = new String(System.in.readAllBytes(), StandardCharsets.UTF_8);
    for (int i = 3; i < args.length; i++) {
      send(args[0], args[2], args[i], text.lines().toList());
    }
  }

  static void send(String brokers, String topic, String codec, List<String> lines)
      throws Exception {
    Map<String, Object> config = Map.of("bootstrap.servers", brokers, "compression.type", codec,
        "batch.size", 200_000, "linger.ms", 200);
    List<Future<?>> sent = new ArrayList<>();
    try (var producer =
             new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      for (String line : lines) {
        sent.add(producer.send(new ProducerRecord<>(topic, line, line)));
      }
    }
    for (Future<?> result : sent) {
      result.get();
    }
  }

  static void quota(String brokers, String client, double bytes) throws Exception {
    var who = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, client));
    var rate = new ClientQuotaAlteration.Op("consumer_byte_rate", bytes);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      admin.alterClientQuotas(List.of(new ClientQuotaAlteration(who, List.of(rate)))).all().get();
    }
  }

  static void lead(String brokers, TopicPartition partition, int leader) throws Exception {
    List<Integer> replicas = List.of(leader, leader % 3 + 1, (leader + 1) % 3 + 1);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      admin
          .alterPartitionReassignments(
              Map.of(partition, Optional.of(new NewPartitionReassignment(replicas))))
          .all()
          .get();
      admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).all().get();
    }
  }
}
