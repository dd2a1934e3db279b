{{- $name := include "swallowtail.name" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
data:
  {{- range until (include "swallowtail.collectors" . | int) }}
  {{ $name }}-{{ . }}.toml: {{ include "swallowtail.settings" (list $ .) | toYaml | indent 2 | trim }}
  {{- end }}
  {{- /* A running collector refuses a registry that has become an empty file. */}}
  tags.toml: {{ .Values.registry | default "# No tags." | toYaml | indent 2 | trim }}
{{- if .Values.shipper.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-shipper
  labels: {{- include "swallowtail.labels" (list . "shipper") | nindent 4 }}
data:
  swallowtail.toml: {{ include "swallowtail.shipperSettings" . | toYaml | indent 2 | trim }}
{{- end }}
