{{/* Short enough for a StatefulSet's labels once the role is added. */}}
{{- define "weir.name" -}}
{{ .Release.Name | trunc 43 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and the role. */}}
{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What the pods of both roles have in common, up to the arguments that the role adds. */}}
{{- define "weir.pod" -}}
{{- $values := (first .).Values }}
{{- $name := include "weir.name" (first .) }}
{{- $mounts := and $values.checkpoint.enabled (not $values.checkpoint.url) }}
{{- $role := last . -}}
automountServiceAccountToken: false
{{- with $values.serviceAccount }}
serviceAccountName: {{ quote . }}
{{- end }}
# Otherwise a Service whose name begins with "weir" would set WEIR_ variables.
enableServiceLinks: false
terminationGracePeriodSeconds: {{ add $values.stopTimeoutSeconds 10 }}
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: spill, emptyDir: {}}
  {{- range $secret, $given := $values.secrets }}
  {{- if or $given (eq $secret "token") }}
  - name: {{ $secret }}
    secret: {secretName: {{ $given | default (print $name "-token") | quote }}, defaultMode: 288}
  {{- end }}
  {{- end }}
  {{- if $mounts }}
  - name: checkpoint
    persistentVolumeClaim:
      claimName: {{ $values.checkpoint.existingClaim | default (print $name "-checkpoint") | quote }}
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
containers:
  - name: {{ $role }}
    image: {{ required "set image to one built from deploy/Dockerfile" $values.image | quote }}
    resources: {{ toJson (get $values $role).resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    ports:
      - {name: weir, containerPort: 7077}
      - {name: http, containerPort: 4040}
    livenessProbe:
      httpGet: {path: /healthz, port: http}
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: /readyz, port: http}
      periodSeconds: 2
    volumeMounts:
      - {name: spill, mountPath: /var/tmp}
      {{- range $secret, $given := $values.secrets }}
      {{- if or $given (eq $secret "token") }}
      - {name: {{ $secret }}, mountPath: /secrets/{{ $secret }}, readOnly: true}
      {{- end }}
      {{- end }}
      {{- if $mounts }}
      - {name: checkpoint, mountPath: /checkpoint}
      {{- end }}
      {{- range $values.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
    env:
      - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
      - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      {{- range $values.env }}
      - {{ toJson . }}
      {{- end }}
    {{- $program := required "set program to the job's, such as weir-mirror, job.py or job.sql" $values.program }}
    command: [{{ if hasSuffix ".py" $program }}python3, {{ else if hasSuffix ".sql" $program }}weir, sql, {{ end }}{{ quote $program }}]
    args:
      - {{ $role }}
      # Both stand for every address, IPv4 and IPv6.
      - --listen=[::]:7077
      - --http=[::]:4040
      - --log_format=json
      - --stop_timeout={{ int $values.stopTimeoutSeconds }}s
      - --token_file=/secrets/token/token
      {{- if $values.secrets.tls }}
      - --tls_ca=/secrets/tls/ca.crt
      - --tls_cert=/secrets/tls/tls.crt
      - --tls_key=/secrets/tls/tls.key
      - {{ print "--tls_name=" $values.tlsName | quote }}
      {{- end }}
      {{- if $values.secrets.kafka }}
      - --kafka_config=/secrets/kafka/kafka.properties
      {{- end }}
{{- end }}

{{/* Takes a flag's name and value. Large numbers must not become 1e+06, nor "$(" a variable. */}}
{{- define "weir.flag" -}}
{{- $value := last . }}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
{{- if not (kindIs "string" $value) }}{{ $value = toJson $value }}{{ end }}
{{- printf "--%s=%s" (first .) $value | replace "$" "$$" | quote }}
{{- end }}
