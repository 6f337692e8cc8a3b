{{- $name := include "weir.name" . }}
{{- $self := list . "executor" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-executor
  labels: {{- include "weir.labels" $self | nindent 4 }}
spec:
  {{- if not (or (.Values.autoscaling).kind (kindIs "invalid" .Values.executor.replicas)) }}
  replicas: {{ int .Values.executor.replicas }}
  {{- end }}
  # New ones join before old ones hand over, and a new driver finds all of its own build.
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "weir.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.labels" $self | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "weir.labels" $self | nindent 14 }}
      {{- with .Values.executor.brokerLabels }}
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                namespaceSelector: {}
                labelSelector: {matchLabels: {{ toJson . }}}
      {{- end }}
      {{- include "weir.pod" $self | nindent 6 }}
            - --driver={{ $name }}-driver-0.{{ $name }}-driver:7077
              {{- if .Values.driver.standby }},{{ $name }}-driver-1.{{ $name }}-driver:7077{{ end }}
            - --host=$(POD_IP)
            - --node=$(NODE_NAME),$(NODE_IP)
            - --slots={{ int .Values.executor.slots }}
            {{- with .Values.flags.executor_timeout }}
            - {{ include "weir.flag" (list "executor_timeout" .) }}
            {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-executor
  labels: {{- include "weir.labels" $self | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "weir.labels" $self | nindent 6 }}
