# Two replicas behind HAProxy on localhost:8080: docker compose -f deploy/compose.yaml up --build
name: quantd

x-replica: &replica
  build: ..
  environment:
    QUANTD_DRAIN_DELAY: 5
  stop_grace_period: 35s
  mem_limit: 2g # quantd gives half of it to requests
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  replica-1: *replica
  replica-2: *replica
  proxy:
    image: haproxy:2.8
    environment:
      LISTEN: ":8080"
      REPLICA_1: replica-1:8080
      REPLICA_2: replica-2:8080
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on: [replica-1, replica-2]
    restart: unless-stopped
