apiVersion: apps/v1
kind: Deployment
metadata:
  name: depthgate-worker
spec:
  selector:
    matchLabels: {app: depthgate, role: worker}
  template:
    metadata:
      labels: {app: depthgate, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: depthgate
          args: [worker, --connect, depthgate, --key, /etc/depthgate-worker/pool.key]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /etc/depthgate-worker, readOnly: true}
            - {name: cache, mountPath: /var/cache/depthgate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: key, secret: {secretName: depthgate-worker, defaultMode: 288}}  # 0440
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: depthgate-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: depthgate-worker}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120  # on a processor unlike the image builder's, a new worker compiles at first
