# A class of spot machines in three zones, which falls back to on-demand ones and then to a larger size.
apiVersion: machine.remuda.io/v1beta1
kind: MachineClass
metadata:
  name: medium-spot
spec:
  account: simulated
  provider:
    simulated: {size: medium, spot: true}
  zones:
    - {name: a, provider: {simulated: {zone: a}}}
    - {name: b, provider: {simulated: {zone: b}}}
    - {name: c, provider: {simulated: {zone: c}}}
  fallbacks:
    - {name: on-demand, provider: {simulated: {spot: false}}}
    - {name: larger, provider: {simulated: {spot: false, size: large}}}
  allowedNamespaces: {}
---
# A pool that uses two of the class's zones, and one of its fallbacks.
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata:
  name: spot-workers
spec:
  replicas: 4
  zones:
    - name: a
    - name: b
  fallbacks:
    - name: on-demand
  template:
    spec:
      className: medium-spot
