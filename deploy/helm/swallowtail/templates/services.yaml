{{- $name := include "swallowtail.name" . -}}
# For SDKs and the dashboard.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
  {{- if .Values.pair.enabled }}
  annotations:
    traefik.ingress.kubernetes.io/service.sticky.cookie: "true"
  {{- end }}
spec:
  selector: {{- include "swallowtail.selector" (list . "collector") | nindent 4 }}
  # A lone collector that is catching up, or cannot store, must still show its dashboard.
  publishNotReadyAddresses: {{ not .Values.pair.enabled }}
  # Each collector has its own sign-ins.
  sessionAffinity: ClientIP
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: dashboard, port: 8501, targetPort: dashboard}
{{- range until (include "swallowtail.collectors" . | int) }}
---
# For shippers and the peer, which must tell the collectors apart.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "swallowtail.labels" (list $ "collector") | nindent 4 }}
spec:
  selector:
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}
  publishNotReadyAddresses: true
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: dashboard, port: 8501, targetPort: dashboard}
{{- end }}
