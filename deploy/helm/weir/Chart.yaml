apiVersion: v2
name: weir
description: One Weir job, with its driver and executors
version: 0.1.0
kubeVersion: ">=1.25.0-0"
