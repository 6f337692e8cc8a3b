{{- with .Values.autoscaling }}
{{- if .kind }}
{{- $name := print (include "weir.name" $) "-executor" }}
{{- $job := .job | default $.Release.Name }}
{{- if not (has .kind (list "hpa" "keda")) }}
{{- fail "autoscaling.kind must be hpa, keda or empty" }}
{{- end }}
{{- if or (lt (int .minReplicas) 1) (lt (int .maxReplicas) (int .minReplicas)) }}
{{- fail "set autoscaling.minReplicas and maxReplicas, with 1 <= minReplicas <= maxReplicas" }}
{{- end }}
{{- if gt (int ($.Values.flags).min_executors) (int .minReplicas) }}
{{- fail "flags.min_executors is over autoscaling.minReplicas, so a new driver could wait for ever; lower it" }}
{{- end }}
{{- if not $.Values.checkpoint.enabled }}
{{- fail "autoscaling needs checkpoint.enabled, or an executor that leaves could not hand over its state" }}
{{- end }}
{{- if eq .kind "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{- else }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{- end }}
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" (list $ "executor") | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  # A target of 1 for each replica makes their number the metric's value.
  {{- if eq .kind "hpa" }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: weir_executors_needed
          selector: {matchLabels: {job: {{ quote $job }}}}
        target: {type: AverageValue, averageValue: "1"}
  {{- else }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "set autoscaling.prometheus to Prometheus's URL" .prometheus | quote }}
        query: {{ printf "max(weir_executors_needed{job=%q})" $job | quote }}
        threshold: "1"
        # The metric is absent in an outage, and that must not be taken for zero.
        ignoreNullValues: "false"
  {{- end }}
{{- end }}
{{- end }}
