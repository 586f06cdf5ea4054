# An MPIJob for the Kubeflow MPI Operator, on two nodes of eight GPUs.
# It uses the image that the Containerfile builds.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: ncclbench
spec:
  slotsPerWorker: 8
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: ncclbench
              command: [mpirun, --allow-run-as-root, --bind-to, none, -np, "16",
                        ncclbench, allreduce, --expect-nodes, "2"]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: ncclbench
              # Ranks start under sshd, which takes their variables from /etc/environment and not
              # from the pod.
              command:
                - sh
                - -c
                - 'env | grep -E "^(NCCL|LD_LIBRARY_PATH)" >>/etc/environment;
                  exec /usr/sbin/sshd -De'
              env:
                - name: NCCLBENCH_NODE_NAME # so that reports name the node, not the pod
                  valueFrom:
                    fieldRef:
                      fieldPath: spec.nodeName
              resources:
                limits:
                  nvidia.com/gpu: 8
              volumeMounts:
                - { name: shm, mountPath: /dev/shm }
          volumes:
            - { name: shm, emptyDir: { medium: Memory } }
