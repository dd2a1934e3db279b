# See docs/kubernetes.md.

# No image is published. Build it from deploy/Containerfile, and push it where your nodes can pull it.
image: swallowtail:0.1.0
lightImage: "" # a smaller one for the shippers; without it they use `image`
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The rest of swallowtail.toml: receivers, owners, rules, retention and the archive. The chart writes
# data_dir, registry, [server], [dashboard] and [pair]. An edit applies without a restart.
settings: ""

# tags.toml. An edit applies without a restart.
registry: ""

# A Secret of your own, in place of the one that the chart makes. Each key becomes a variable that the
# settings can name. It needs SWALLOWTAIL_TOKEN, and DASHBOARD_PASSWORD and PAIR_SECRET if those are used.
existingSecret: ""

# More variables for the chart's own Secret, such as OPS_HOOK. The three above are random unless given.
secrets: {}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes one. OTLP, shippers and the
  # pair's link then use TLS.
  secretName: ""

pair:
  # Run a standby beside the collector, on another node.
  enabled: false

collector:
  storage:
    size: 20Gi
    className: "" # the cluster's default. It must be a block device, and not NFS.
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 2Gi}
  serviceAccountName: "" # for an archive that is reached with a cloud's workload identity
  priorityClassName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  volumes: [] # such as a shared folder for the archive
  volumeMounts: []

dashboard:
  # Where people open it, with any path: https://ops.example.com/swallowtail. Messages link here.
  publicUrl: ""
  # Sign in with DASHBOARD_PASSWORD. Turn it off only with another login in `settings` below.
  password: true
  # More lines for [dashboard], such as `proxies` or `oidc`.
  settings: ""
  ingress:
    enabled: false # its host and path are those of publicUrl
    className: ""
    annotations: {}
    tlsSecretName: "" # the controller's default certificate

shipper:
  enabled: true
  paths: [/var/log/pods/*/*/*.log]
  exclude: [] # such as /var/log/pods/kube-system_*/*/*
  environment: ""
  spoolSize: 256MB
  # How long a node may be silent before that is an alert. Where nodes come and go, write "never".
  expectEvery: 5m
  # The node's folders that hold the logs. Where they are links into Docker's folder, add
  # /var/lib/docker/containers.
  hostPaths: [/var/log/pods]
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  podAnnotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}] # every node has logs
