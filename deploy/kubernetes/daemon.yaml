apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: depthgate
spec:
  serviceName: depthgate
  replicas: 1  # it holds its sensors' tracks; add workers, not replicas
  selector:
    matchLabels: {app: depthgate, role: daemon}
  template:
    metadata:
      labels: {app: depthgate, role: daemon}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9478"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: worker-key  # the daemon's own key is made with its first client's
          image: depthgate
          command: [sh, -c, "test -e data/keys/daemon.key || depthgate keys add worker pool --out data/pool.key"]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: state, mountPath: /var/lib/depthgate}
            - {name: config, mountPath: /etc/depthgate, readOnly: true}
            - {name: master-key, mountPath: /etc/depthgate-master, readOnly: true}
            - {name: cache, mountPath: /var/cache/depthgate}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: daemon
          image: depthgate
          args: [run, --quiet]
          ports:
            - {name: metrics, containerPort: 9478}
            - {name: sensors, containerPort: 9480}
            - {name: workers, containerPort: 9481}
            - {name: results, containerPort: 9482}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: config, configMap: {name: depthgate-config}}
        - {name: master-key, secret: {secretName: depthgate-master, defaultMode: 288}}  # 0440
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: depthgate
spec:
  selector: {app: depthgate, role: daemon}
  publishNotReadyAddresses: true  # the daemon is ready only once a worker has reached it
  ports:
    - {name: metrics, port: 9478}
    - {name: sensors, port: 9480}
    - {name: workers, port: 9481}
    - {name: results, port: 9482}
