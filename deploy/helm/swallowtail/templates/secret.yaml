{{- if and .Values.existingSecret .Values.secrets }}
{{- fail "secrets: is not used beside existingSecret. Put those variables into your own Secret." }}
{{- end }}
{{- if not .Values.existingSecret }}
{{- $name := include "swallowtail.name" . }}
{{- $installed := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
data:
  {{- /* An upgrade keeps the random values, which senders and people already have. */}}
  {{- range list "SWALLOWTAIL_TOKEN" "DASHBOARD_PASSWORD" "PAIR_SECRET" }}
  {{- if not (hasKey $.Values.secrets .) }}
  {{ . }}: {{ get $installed . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
  {{- end }}
  {{- range $key, $value := .Values.secrets }}
  {{ $key | quote }}: {{ $value | b64enc | quote }}
  {{- end }}
{{- end }}
