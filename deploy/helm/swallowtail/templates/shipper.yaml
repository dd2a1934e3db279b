{{- if .Values.shipper.enabled -}}
{{- $name := include "swallowtail.name" . -}}
{{- $fixed := list (include "swallowtail.shipperSettings" .) (get .Values.secrets "SWALLOWTAIL_TOKEN") -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-shipper
  labels: {{- include "swallowtail.labels" (list . "shipper") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "swallowtail.selector" (list . "shipper") | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%} # each goes on from its position, so a pause loses nothing
  template:
    metadata:
      labels: {{- include "swallowtail.labels" (list . "shipper") | nindent 8 }}
      annotations:
        checksum/needs-restart: {{ toJson $fixed | sha256sum }}
        {{- with .Values.shipper.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "swallowtail.placement" (list . .Values.shipper) | nindent 6 }}
      # Pods' logs belong to root, and some runtimes let nobody else read them. It has no capability.
      securityContext: {runAsUser: 0, runAsGroup: 0}
      containers:
        - name: shipper
          image: {{ .Values.lightImage | default .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          workingDir: /etc/swallowtail
          command: [swallowtail, ship]
          args:
            {{- range until (include "swallowtail.collectors" . | int) }}
            - --to={{ include "swallowtail.url" (list $ .) }}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --ca-file=/etc/swallowtail-tls/ca.crt
            {{- end }}
            - --host=$(NODE_NAME)
            - --state=/state
            - --spool-size={{ .Values.shipper.spoolSize }}
            - --expect-every={{ .Values.shipper.expectEvery }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SWALLOWTAIL_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "swallowtail.secretName" . | quote }}, key: SWALLOWTAIL_TOKEN}
          # A shipper touches this file every 5 seconds, even while no collector answers.
          readinessProbe:
            exec: {command: [test, -e, /state/alive]}
          livenessProbe:
            exec: {command: [sh, -c, 'test -n "$(find /state/alive -mmin -2)"']}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 10
          resources: {{ toJson .Values.shipper.resources }}
          securityContext: {{- include "swallowtail.confined" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/swallowtail, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/swallowtail-tls, readOnly: true}
            {{- end }}
            {{- range $number, $path := .Values.shipper.hostPaths }}
            - {name: logs-{{ $number }}, mountPath: {{ quote $path }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: settings, configMap: {name: {{ $name }}-shipper}}
        - name: state # on the node, so that the spool outlives the pod
          hostPath:
            path: /var/lib/swallowtail-ship/{{ .Release.Namespace }}_{{ $name }}
            type: DirectoryOrCreate
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tls.secretName }}
        - name: tls # the authority alone: the key stays with the collectors
          secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
        {{- range $number, $path := .Values.shipper.hostPaths }}
        - {name: logs-{{ $number }}, hostPath: {path: {{ quote $path }}, type: Directory}}
        {{- end }}
{{- end }}
