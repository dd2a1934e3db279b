# A collector, and a shipper that follows every container on this machine. See docs/deploying.md.
name: swallowtail

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  logging:
    driver: local # which the shipper does not read, so no message comes back as a failure

services:
  collector:
    <<: *confined
    image: swallowtail
    pull_policy: build
    build: {context: .., dockerfile: deploy/Containerfile, target: full}
    hostname: swallowtail
    env_file: [.env] # also for the variables that your receivers name
    environment:
      SWALLOWTAIL_TOKEN: ${SWALLOWTAIL_TOKEN:?put it in deploy/.env}
      DASHBOARD_PASSWORD: ${DASHBOARD_PASSWORD:?put it in deploy/.env}
    ports: # nothing here has TLS, so only this machine may connect
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:8501:8501
    volumes:
      - ./container:/etc/swallowtail:ro
      - store:/var/lib/swallowtail
    mem_limit: 2g
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1", 4318); c.request("GET", "/healthz"); exit(c.getresponse().status != 200)
      interval: 15s
      start_period: 5m

  shipper:
    <<: *confined
    image: swallowtail-light
    pull_policy: build
    build: {context: .., dockerfile: deploy/Containerfile, target: light}
    user: "0:0" # only root may read Docker's logs; it has no capability, and they are read-only
    working_dir: /state
    command:
      - ship
      - /var/lib/docker/containers/*/*-json.log
      - --to=http://collector:4318
      - --host=${SWALLOWTAIL_HOST:?put this machine's name in deploy/.env}
      - --state=/state
    environment:
      SWALLOWTAIL_TOKEN: ${SWALLOWTAIL_TOKEN:?put it in deploy/.env}
    volumes:
      - /var/lib/docker/containers:/var/lib/docker/containers:ro
      - spool:/state
    mem_limit: 512m
    healthcheck:
      test: [CMD-SHELL, 'test -n "$$(find /state/alive -mmin -2)"']
      interval: 30s

volumes:
  store:
  spool:
