# Serves one bucket to the cluster at http://colcache:9569, with no privileges. First make the keys:
#
#   kubectl create secret generic colcache-keys \
#     --from-literal=COLCACHE_ACCESS_KEY=team --from-literal=COLCACHE_SECRET_KEY="$(openssl rand -hex 20)"
#
# Give the pods credentials for the bucket: a serviceAccountName with a role, or AWS_ variables in that secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: colcache-server
spec:
  replicas: 2
  selector:
    matchLabels: {app: colcache-server}
  template:
    metadata:
      labels: {app: colcache-server}
    spec:
      # Kubernetes would make variables such as COLCACHE_PORT of the Service below.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: colcache
          image: colcache # built from packaging/Dockerfile and pushed to your registry
          # For TLS, mount a certificate and give --tls-cert and --tls-key in place of the last flag.
          args: [serve, "s3://my-bucket/warehouse", --listen, ":9569", --allow-plain-http]
          envFrom:
            - secretRef: {name: colcache-keys}
          env:
            - {name: COLCACHE_CACHE_DIR, value: /var/cache/colcache}
            - {name: COLCACHE_CACHE_SIZE, value: 100GiB}
            # Servers that share a tier give the same names and bytes.
            - {name: COLCACHE_S3_CACHE, value: "s3://my-bucket/colcache"}
            - {name: COLCACHE_WORKERS, value: "4"}
            - {name: COLCACHE_MEMORY_LIMIT, value: 1GiB}
            - {name: COLCACHE_METRICS_ADDR, value: ":9568"}
            - {name: COLCACHE_LOG_FORMAT, value: json}
          ports:
            - {name: s3, containerPort: 9569}
            - {name: metrics, containerPort: 9568}
          resources:
            requests: {cpu: "4", memory: 1536Mi, ephemeral-storage: 110Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe:
            tcpSocket: {port: s3}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/colcache}
            - {name: tmp, mountPath: /tmp} # for the socket of the commands
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: colcache
spec:
  selector: {app: colcache-server}
  # One server must see all of a query to hold its files to one set of types.
  sessionAffinity: ClientIP
  ports:
    - {name: s3, port: 9569, targetPort: s3}
