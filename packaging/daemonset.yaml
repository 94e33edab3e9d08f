# Mounts one bucket at /mnt/colcache/data on every node. An engine's pod takes
# /mnt/colcache as a hostPath volume with mountPropagation: HostToContainer.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: colcache
spec:
  selector:
    matchLabels: {app: colcache}
  template:
    metadata:
      labels: {app: colcache}
    spec:
      # Lets the mount see that a reader in another pod is being killed.
      hostPID: true
      containers:
        - name: colcache
          image: colcache # built from packaging/Dockerfile and pushed to your registry
          args: [mount, "s3://my-bucket/warehouse", /mnt/colcache/data]
          env:
            - {name: COLCACHE_ALLOW_OTHER, value: "true"}
            - {name: COLCACHE_CACHE_DIR, value: /var/cache/colcache}
            - {name: COLCACHE_CACHE_SIZE, value: 100GiB}
            - {name: COLCACHE_S3_CACHE, value: "s3://my-bucket/colcache"}
            - {name: COLCACHE_WORKERS, value: "2"}
            - {name: COLCACHE_MEMORY_LIMIT, value: 512MiB}
            - {name: COLCACHE_METRICS_ADDR, value: ":9568"}
            - {name: COLCACHE_LOG_FORMAT, value: json}
          ports:
            - {name: metrics, containerPort: 9568}
          resources:
            requests: {cpu: "1", memory: 768Mi}
          securityContext:
            privileged: true # for /dev/fuse and Bidirectional propagation
          readinessProbe:
            exec:
              command: [colcache-mount, status, /mnt/colcache/data]
          volumeMounts:
            - {name: mounts, mountPath: /mnt/colcache, mountPropagation: Bidirectional}
            - {name: cache, mountPath: /var/cache/colcache}
      volumes:
        - name: mounts
          hostPath: {path: /mnt/colcache, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/colcache, type: DirectoryOrCreate}
