{{/* The name of the release's objects. It leaves room for their suffixes. */}}
{{- define "swallowtail.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "swallowtail" $name) -}}
{{- $name = printf "%s-swallowtail" $name -}}
{{- end -}}
{{- $name | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{/* The labels that select one component's pods. Call it with (list $ "collector"). */}}
{{- define "swallowtail.selector" -}}
app.kubernetes.io/name: swallowtail
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "swallowtail.labels" -}}
{{ include "swallowtail.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "swallowtail.secretName" -}}
{{ .Values.existingSecret | default (include "swallowtail.name" .) }}
{{- end -}}

{{/* How many collectors there are. */}}
{{- define "swallowtail.collectors" -}}
{{ ternary 2 1 .Values.pair.enabled }}
{{- end -}}

{{/* The address of one collector. Call it with (list $ 0). */}}
{{- define "swallowtail.url" -}}
{{- $root := first . -}}
{{- $scheme := ternary "http" "https" (empty $root.Values.tls.secretName) -}}
{{ $scheme }}://{{ include "swallowtail.name" $root }}-{{ last . }}.{{ $root.Release.Namespace }}.svc:4318
{{- end -}}

{{- define "swallowtail.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{/* Where a component's pods run, and what they do without. Call it with (list $ .Values.shipper). */}}
{{- define "swallowtail.placement" -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 30
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
priorityClassName: {{ (last .).priorityClassName | quote }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
{{- end -}}
