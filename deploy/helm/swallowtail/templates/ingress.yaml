{{- if .Values.dashboard.ingress.enabled -}}
{{- $ingress := .Values.dashboard.ingress -}}
{{- $url := urlParse .Values.dashboard.publicUrl -}}
{{- if ne $url.scheme "https" -}}
{{- fail "dashboard.publicUrl: an Ingress needs one, with TLS. Write it like https://ops.example.com/swallowtail." -}}
{{- end -}}
{{- $annotations := deepCopy $ingress.annotations -}}
{{- if .Values.pair.enabled -}}
{{- $annotations = merge $annotations (dict "nginx.ingress.kubernetes.io/affinity" "cookie") -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "swallowtail.name" . }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
  annotations: {{ toJson $annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      {{- with $ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ trimSuffix "/" $url.path | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "swallowtail.name" . }}
                port: {name: dashboard}
{{- end }}
