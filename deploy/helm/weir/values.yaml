# An image from deploy/Dockerfile, and the job's program in it. Both are required.
# A program that ends in .py or .sql is a Python or a SQL job: a path from the job's folder, such as job.py.
image: ""
program: ""
imagePullSecrets: []

# The job's flags, without their dashes. A list is joined with commas.
flags: {}
#  brokers: kafka:9092
#  topics: [sales, refunds]
#  group: my-job

# How long a pod has to finish its batch or hand over its state.
stopTimeoutSeconds: 60

driver:
  # A second driver, which takes over when the first dies. It needs the checkpoint.
  standby: false
  resources:
    requests: {cpu: 250m, memory: 128Mi}

executor:
  # A driver's first batch waits for this many, unless flags.min_executors says otherwise.
  # Null leaves the number to kubectl scale. Under autoscaling, this is not used.
  replicas: 2
  # An executor runs one Python function at a time, so give a Python job more replicas, not slots.
  slots: 2
  resources:
    requests: {cpu: "2", memory: 1Gi}
  # Executors prefer nodes with pods that have these labels, in any namespace.
  brokerLabels: {}

# Sets the number of executors to the driver's metric weir_executors_needed.
# flags.catch_up_time says how soon they should clear a backlog.
autoscaling:
  # Empty for none, "keda" for a ScaledObject, or "hpa" for a HorizontalPodAutoscaler.
  # The last needs an adapter that serves the metric, with its label job, as an external one.
  kind: ""
  # A driver's first batch waits for this many, unless flags.min_executors says otherwise.
  minReplicas: 1
  maxReplicas: 8
  # For KEDA: the Prometheus that scrapes the drivers, such as http://prometheus.monitoring:9090.
  prometheus: ""
  # The label job that Prometheus gives them. If empty, the release's name.
  job: ""

checkpoint:
  enabled: true
  # s3://BUCKET/PREFIX. If empty, every pod mounts a volume instead, which has to be ReadWriteMany.
  url: ""
  # If empty, the chart makes a claim, which helm uninstall leaves in place.
  existingClaim: ""
  storageClass: ""
  size: 10Gi

# The names of existing Secrets.
secrets:
  # Has kafka.properties for --kafka_config, and any files that it names. It is mounted at /secrets/kafka.
  kafka: ""
  # Has ca.crt, tls.crt and tls.key, for mutual TLS between the pods.
  tls: ""
  # Has token. If empty, the chart makes one, and keeps it through upgrades.
  token: ""
# The DNS name in that certificate.
tlsName: weir

# An existing ServiceAccount for the pods, such as one with an IAM role for the checkpoint's bucket.
serviceAccount: ""

# For every pod. Use these for AWS_REGION, PGPASSFILE, a SQL job's variables, or the file sinks' folder.
env: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
# Have Prometheus relabel app.kubernetes.io/instance to job, which the alerts and the dashboard go by.
# Port 4040 has no login, and its error texts may quote records: fence it with a NetworkPolicy.
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "4040"
