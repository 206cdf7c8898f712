# One `memprof watch --all` on each node. The namespace must allow the `privileged` Pod Security
# level. The image needs only the static program: see installing.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: memprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: memprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: memprof
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9469"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120 # to detach from every process
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      containers:
        - name: memprof
          image: memprof:0.1.0 # the name under which you pushed it
          command: [/memprof, watch, --all]
          # The port has no authentication. Limit it to your scrapers with a NetworkPolicy.
          args: [--dir, /var/lib/memprof/incidents, --keep, 1G, --listen, "0.0.0.0:9469"]
          env:
            - {name: MEMPROF_HOME, value: /var/lib/memprof/state}
            - {name: TMPDIR, value: /var/lib/memprof}
          ports:
            - {name: http, containerPort: 9469}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            # No limit on CPU: a throttled memprof would keep a process stopped for longer.
            limits: {memory: 2Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE
                - DAC_OVERRIDE # for the processes of other users
                - SYS_ADMIN # to read their seccomp filters
                - KILL # to end a snapshot's copy
                - SETUID # these two, to parse requests and debug data as another user
                - SETGID
            # Under a filter of its own, memprof cannot read those of others.
            seccompProfile: {type: Unconfined}
            # The default profiles let a container trace only its own kind.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: data, mountPath: /var/lib/memprof}
      volumes:
        # On the node, so that incidents outlive the pod and the next one takes the recordings over.
        - name: data
          hostPath: {path: /var/lib/memprof, type: DirectoryOrCreate}
