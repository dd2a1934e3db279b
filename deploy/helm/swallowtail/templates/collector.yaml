{{- $name := include "swallowtail.name" . -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secretName) -}}
{{- $fixed := list (include "swallowtail.fixedSettings" (list . 0)) .Values.secrets -}}
# One StatefulSet holds both of a pair, so that an upgrade restarts one at a time.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
spec:
  replicas: {{ include "swallowtail.collectors" . }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # the standby must start even if the primary cannot
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "swallowtail.selector" (list . "collector") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "swallowtail.labels" (list . "collector") | nindent 8 }}
      annotations:
        checksum/needs-restart: {{ toJson $fixed | sha256sum }}
        {{- with .Values.collector.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "swallowtail.placement" (list . .Values.collector) | nindent 6 }}
      serviceAccountName: {{ .Values.collector.serviceAccountName | quote }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would open the store to its group
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "swallowtail.selector" (list . "collector") | nindent 18 }}
      containers:
        - name: collector
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          # Each pod has its own settings. With the link, `kubectl exec` needs no --config.
          workingDir: /run/swallowtail
          command:
            - sh
            - -c
            - ln -sf "/etc/swallowtail/$POD_NAME.toml" swallowtail.toml && exec swallowtail run
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          envFrom:
            - secretRef: {name: {{ include "swallowtail.secretName" . | quote }}}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: dashboard, containerPort: 8501}
          startupProbe: # an upgrade or a repair of a large store may take long
            httpGet: {path: /healthz, port: otlp-http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /readyz, port: otlp-http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: # a stalled collector first gets ten minutes in which to tell its owner
            httpGet: {path: /healthz, port: otlp-http, scheme: {{ $scheme }}}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 20
          resources: {{ toJson .Values.collector.resources }}
          securityContext: {{- include "swallowtail.confined" . | nindent 12 }}
          volumeMounts:
            - {name: store, mountPath: /var/lib/swallowtail}
            - {name: settings, mountPath: /etc/swallowtail, readOnly: true}
            - {name: run, mountPath: /run/swallowtail}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/swallowtail-tls, readOnly: true}
            {{- end }}
            {{- range .Values.collector.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tls.secretName }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.collector.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.collector.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.collector.storage.size | quote }}}
{{- if .Values.pair.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "swallowtail.labels" (list . "collector") | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "swallowtail.selector" (list . "collector") | nindent 6 }}
{{- end }}
