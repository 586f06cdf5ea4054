# An Indexed Job on two nodes of eight GPUs, with no MPI, sshd or operator. It uses the image that
# the Containerfile builds. Pod 0 prints the result, and saves it on a volume that outlasts the Job.
#
#   kubectl create secret generic ncclbench --from-literal=secret="$(openssl rand -hex 16)"
#   kubectl apply -f indexed-job.yaml
#
# Before you apply it, create a ReadWriteMany claim named ncclbench-results.
apiVersion: v1
kind: Service
metadata:
  name: ncclbench
spec:
  clusterIP: None # gives each pod a name in DNS
  publishNotReadyAddresses: true
  selector:
    job-name: ncclbench
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ncclbench
spec:
  completionMode: Indexed
  completions: 2 # the number of nodes, which is also in parallelism and twice in command
  parallelism: 2
  backoffLimit: 0 # a second try could hide a fault that comes and goes
  template:
    spec:
      subdomain: ncclbench # the name of the Service
      restartPolicy: Never
      containers:
        - name: ncclbench
          image: ncclbench
          command: [ncclbench, allreduce, -g, "8", --processes, "2", --expect-nodes, "2",
                    --save, /results/]
          env:
            - name: NCCLBENCH_SECRET
              valueFrom:
                secretKeyRef: { name: ncclbench, key: secret }
            - name: NCCLBENCH_NODE_NAME # so that reports name the node, not the pod
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - { name: shm, mountPath: /dev/shm }
            - { name: results, mountPath: /results }
      volumes:
        - { name: shm, emptyDir: { medium: Memory } }
        - { name: results, persistentVolumeClaim: { claimName: ncclbench-results } }
