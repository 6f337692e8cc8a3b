{{- $name := include "weir.name" . }}
{{- $self := list . "driver" }}
{{- if and .Values.driver.standby (not .Values.checkpoint.enabled) }}
{{- fail "driver.standby needs checkpoint.enabled, or both drivers would run the job" }}
{{- end }}
{{- if and .Values.checkpoint.url (not (and .Values.checkpoint.enabled (hasPrefix "s3://" .Values.checkpoint.url))) }}
{{- fail "checkpoint.url must be s3://BUCKET/PREFIX, and needs checkpoint.enabled" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-driver
  labels: {{- include "weir.labels" $self | nindent 4 }}
spec:
  clusterIP: None
  # Executors dial each driver by name, from the moment that it listens.
  publishNotReadyAddresses: true
  selector: {{- include "weir.labels" $self | nindent 4 }}
  ports:
    - {name: weir, port: 7077}
    - {name: http, port: 4040}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-driver
  labels: {{- include "weir.labels" $self | nindent 4 }}
spec:
  serviceName: {{ $name }}-driver
  replicas: {{ ternary 2 1 .Values.driver.standby }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "weir.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.labels" $self | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "weir.labels" $self | nindent 20 }}
      {{- include "weir.pod" $self | nindent 6 }}
            {{- if .Values.checkpoint.enabled }}
            - {{ include "weir.flag" (list "checkpoint" (.Values.checkpoint.url | default "/checkpoint")) }}
            {{- end }}
            {{- with ternary .Values.executor.replicas (.Values.autoscaling).minReplicas (empty (.Values.autoscaling).kind) }}
            # Or the first to join would have to load all the state.
            - --min_executors={{ int . }}
            {{- end }}
            {{- range $flag, $value := .Values.flags }}
            - {{ include "weir.flag" (list $flag $value) }}
            {{- end }}
