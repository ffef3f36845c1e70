apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wearline-redis
spec:
  serviceName: wearline-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: wearline-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wearline-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4-alpine
          # The settings of deploy/redis/durable.conf. Redis must fill up well before the container does,
          # because rewriting its log can double its memory.
          command:
            - sh
            - -ec
            - |
              password="$(cat /run/secrets/wearline/redis_password)"
              printf 'requirepass "%s"\n' "${password:?}" >/tmp/redis.conf
              exec redis-server /tmp/redis.conf --bind 0.0.0.0 --port 6379 --dir /data/ --maxmemory 900mb \
                --appendonly yes --appendfsync always --maxmemory-policy noeviction
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /run/secrets/wearline, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret:
            secretName: wearline
            defaultMode: 0440
            items: [{key: redis_password, path: redis_password}]
        - {name: tmp, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: wearline-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: wearline-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: wearline-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: wearline-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: wearline}
      ports:
        - {port: 6379}
