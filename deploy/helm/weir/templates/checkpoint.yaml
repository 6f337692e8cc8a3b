{{- if and .Values.checkpoint.enabled (not .Values.checkpoint.url) (not .Values.checkpoint.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "weir.name" . }}-checkpoint
  labels: {{- include "weir.labels" (list . "checkpoint") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteMany]
  {{- with .Values.checkpoint.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.checkpoint.size }}}
{{- end }}
