apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: depthgate
resources:
  - daemon.yaml
  - workers.yaml
configMapGenerator:
  - name: depthgate-config
    files: [config.toml]
images:
  - name: depthgate
    newName: registry.example.org/depthgate
    newTag: 0.2.0
