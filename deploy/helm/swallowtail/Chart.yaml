apiVersion: v2
name: swallowtail
description: A Swallowtail collector or a pair of them, and a shipper on each node.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
