{{/* The tables of swallowtail.toml that apply only at a start. Call it with (list $ 0). */}}
{{- define "swallowtail.fixedSettings" -}}
{{- $values := (first .).Values -}}
[server]
listen = "0.0.0.0:4318"
grpc_listen = "0.0.0.0:4317"
ingest_tokens = ["${SWALLOWTAIL_TOKEN}"]
{{- if $values.tls.secretName }}
tls_cert = "/etc/swallowtail-tls/tls.crt"
tls_key = "/etc/swallowtail-tls/tls.key"
{{- end }}
{{- if $values.pair.enabled }}

[pair]
role = {{ ternary "primary" "standby" (eq (last .) 0) | quote }}
peer = {{ include "swallowtail.url" (list (first .) (sub 1 (last .))) | quote }}
secret = "${PAIR_SECRET}"
{{- if $values.tls.secretName }}
ca_file = "/etc/swallowtail-tls/ca.crt"
{{- end }}
{{- end }}

[dashboard]
listen = "0.0.0.0:8501"
public_url = {{ $values.dashboard.publicUrl | default "http://localhost:8501" | toRawJson }}
{{- if $values.dashboard.password }}
password = "${DASHBOARD_PASSWORD}"
{{- end }}
{{ $values.dashboard.settings }}
{{- end -}}

{{/* One collector's swallowtail.toml. The user's part comes first, so that it may begin with keys. */}}
{{- define "swallowtail.settings" -}}
data_dir = "/var/lib/swallowtail/data"
registry = "/etc/swallowtail/tags.toml"

{{ (first .).Values.settings }}

{{ include "swallowtail.fixedSettings" . }}
{{- end -}}

{{- define "swallowtail.shipperSettings" -}}
[[sources]]
paths = {{ toRawJson .Values.shipper.paths }}
{{- /* The collector's log repeats each failure that it tells of. */}}
exclude = {{ append .Values.shipper.exclude (printf "/var/log/pods/%s_%s-[01]_*/collector/*" .Release.Namespace (include "swallowtail.name" .)) | toRawJson }}
{{- with .Values.shipper.environment }}
environment = {{ toRawJson . }}
{{- end }}
{{- end -}}
