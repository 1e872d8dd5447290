# KubeRay binds the dashboard to every interface. Only Ray's own pods and the operator may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dran
spec:
  podSelector: &own
    matchLabels: {app.kubernetes.io/part-of: dran}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *own
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - {port: 8265, protocol: TCP}
