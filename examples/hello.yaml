# Two web servers behind a Service. The image comes from the asset folder, so no registry is needed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: kedger.local/busybox:latest
        imagePullPolicy: Never
        command:
        - sh
        - -c
        - mkdir -p /www && echo "Hello from $(hostname) on $NODE" > /www/index.html && exec httpd -f -p 8080 -h /www
        env:
        - name: NODE
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        readinessProbe:
          httpGet:
            port: 8080
          periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector:
    app: hello
  ports:
  - port: 80
    targetPort: 8080
