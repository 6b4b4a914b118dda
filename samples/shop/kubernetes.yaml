apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  pools.json: |
    {"pools": {"orders": {"core_threads": 2, "max_threads": 8, "queue_capacity": 500}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
spec:
  serviceName: shop
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      terminationGracePeriodSeconds: 30 # preStop's 5 s, the budget's 20 s, and 5 s for the report
      containers:
        - name: shop
          image: shop:latest # yours, with shop, poolstat and sleep in it
          command: [shop, 0.0.0.0, "8080", /var/lib/shop, /etc/shop/pools.json]
          env:
            - {name: POOLSTAT_DIR, value: /var/lib/shop}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
          lifecycle:
            preStop: # serves on while the pod leaves the load balancers
              exec:
                command: [sleep, "5"]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /var/lib/shop}
            - {name: settings, mountPath: /etc/shop} # a subPath would never be updated
      volumes:
        - name: settings
          configMap: {name: shop}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
