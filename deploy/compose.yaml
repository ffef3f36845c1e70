# In this folder: ./make-secrets.sh && docker compose up --build
# See docs/how-to/deploy.md.
name: wearline

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates by itself

x-wearline: &wearline
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]

x-worker: &worker
  <<: *wearline
  environment:
    WEARLINE_TOKEN_FILE: /run/secrets/wearline_token
    WEARLINE_OPERATOR_TOKEN_FILE: /run/secrets/wearline_operator_token
    WEARLINE_MQTT_PASSWORD_FILE: /run/secrets/mqtt_worker_password
    WEARLINE_REDIS_PASSWORD_FILE: /run/secrets/redis_password
  secrets: [wearline_token, wearline_operator_token, mqtt_worker_password, redis_password]
  volumes:
    - ${MODEL_DIR:-../simulators/wearline_simulators/demo/model}:/model:ro
  stop_grace_period: 30s

x-after-kafka: &after-kafka
  redis: {condition: service_healthy}
  kafka-topics: {condition: service_completed_successfully}

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.20
    user: mosquitto
    entrypoint: [sh, /mosquitto/config/start.sh]
    secrets: [mqtt_worker_password, mqtt_plant_password]
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data
    tmpfs: [/tmp]
    ports: ["127.0.0.1:1883:1883"]
    stop_grace_period: 60s # to save its queue

  redis:
    <<: *service
    image: redis:7.4-alpine
    user: redis
    entrypoint: [sh, /etc/redis/start.sh]
    secrets: [redis_password]
    volumes:
      - ./redis:/etc/redis:ro
      - redis:/data
    tmpfs: [/tmp]
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /run/secrets/redis_password) redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      start_period: 120s

  worker:
    <<: *worker
    command:
      - run
      - --model=/model
      - --mqtt=mqtt://worker@mosquitto:1883
      - --store=redis://redis:6379/0
      - --alertmanager=http://alertmanager:9093
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      mosquitto: {condition: service_started}
      redis: {condition: service_healthy}

  simulator:
    <<: *wearline
    command: [simulate, "--mqtt=mqtt://plant@mosquitto:1883"]
    environment:
      WEARLINE_MQTT_PASSWORD_FILE: /run/secrets/mqtt_plant_password
    secrets: [mqtt_plant_password]
    healthcheck: {disable: true}
    depends_on:
      worker: {condition: service_healthy} # the broker queues nothing for a worker that has never subscribed

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [wearline_token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager/
      - --web.listen-address=0.0.0.0:9093
      - --cluster.listen-address=
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/fleet.json
    secrets: [grafana_password]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

  # `--profile kafka` also carries the same readings through Kafka, to a worker with a store of its own.
  kafka:
    <<: *service
    profiles: [kafka]
    image: apache/kafka:4.0.0
    environment: # it has no login, so it has no port outside the stack
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9094
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9094
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  kafka-topics:
    <<: *service
    profiles: [kafka]
    image: apache/kafka:4.0.0
    restart: "no"
    entrypoint:
      - sh
      - -ec
      - for topic in wearline.in wearline.alerts wearline.replies; do /opt/kafka/bin/kafka-topics.sh
        --bootstrap-server kafka:9092 --create --if-not-exists --partitions 12 --topic $$topic; done
    depends_on: [kafka]

  bridge:
    <<: *worker
    profiles: [kafka]
    command: [bridge, "--mqtt=mqtt://worker@mosquitto:1883", "--kafka=kafka:9092", "--store=redis://redis:6379/1"]
    depends_on: *after-kafka

  kafka-worker:
    <<: *worker
    profiles: [kafka]
    command: [run, --model=/model, "--kafka=kafka:9092", "--store=redis://redis:6379/1"]
    ports: ["127.0.0.1:8471:8470"]
    depends_on: *after-kafka

volumes:
  mosquitto:
  redis:
  prometheus:
  alertmanager:
  grafana:
  kafka:

secrets:
  wearline_token: {file: secrets/wearline_token}
  wearline_operator_token: {file: secrets/wearline_operator_token}
  mqtt_worker_password: {file: secrets/mqtt_worker_password}
  mqtt_plant_password: {file: secrets/mqtt_plant_password}
  redis_password: {file: secrets/redis_password}
  grafana_password: {file: secrets/grafana_password}
