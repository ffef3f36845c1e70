# It needs the Secret `wearline`, and the ConfigMaps `wearline` and `wearline-model`. See docs/how-to/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wearline
spec:
  # An MQTT worker runs alone: a second one is refused, so a rolling update would never finish.
  # Kafka workers can be many, and can roll.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app.kubernetes.io/name: wearline}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wearline}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be WEARLINE_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: wearline:0.2.0 # build deploy/Dockerfile and push it to your registry
          args:
            - run
            - --config=/etc/wearline/wearline.toml
            - --model=/model
            - --store=redis://wearline-redis:6379/0
          env:
            - {name: WEARLINE_TOKEN_FILE, value: /run/secrets/wearline/wearline_token}
            - name: WEARLINE_OPERATOR_TOKEN # without this key in the Secret, the page only reads
              valueFrom: {secretKeyRef: {name: wearline, key: wearline_operator_token, optional: true}}
            - {name: WEARLINE_REDIS_PASSWORD_FILE, value: /run/secrets/wearline/redis_password}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/wearline, readOnly: true}
            - {name: model, mountPath: /model, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/wearline, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: wearline}}
        - {name: model, configMap: {name: wearline-model}}
        - {name: secrets, secret: {secretName: wearline, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: wearline
spec:
  selector: {app.kubernetes.io/name: wearline}
  publishNotReadyAddresses: true # the page and the metrics say why a worker is not ready
  ports:
    - {name: http, port: 8470, targetPort: http}
