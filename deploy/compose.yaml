# Kafka, generated text, and a running word count, with its page on http://127.0.0.1:4040:
#
#   docker compose -f deploy/compose.yaml up --scale executor=3
name: weir

x-weir: &weir
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: on-failure
  stop_grace_period: 40s
  volumes: [checkpoint:/checkpoint]

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 5s
      retries: 24

  feed:
    <<: *weir
    command: weir-feed --brokers=kafka:9092 --topic=lines --vocabulary=12 --rate=1000
    depends_on: {kafka: {condition: service_healthy}}

  # --insecure, since only these containers are on the network.
  driver:
    <<: *weir
    command: >-
      weir-wordcount driver --running --brokers=kafka:9092 --topics=lines --batch_interval=1s
      --checkpoint=/checkpoint --listen=0.0.0.0:7077 --http=0.0.0.0:4040 --insecure
    ports: ["127.0.0.1:4040:4040"]
    # It stops before its executors do, and needs them for that.
    depends_on: [feed, executor]

  executor:
    <<: *weir
    command: weir-wordcount executor --driver=driver:7077 --slots=2 --insecure
    deploy: {replicas: 2}

volumes:
  checkpoint:
  kafka:
