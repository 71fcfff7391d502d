# Teaches Kustomize the references between Remuda's objects, their scopes, and the keys of their lists.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [references.yaml]
openapi: {path: openapi.json}
