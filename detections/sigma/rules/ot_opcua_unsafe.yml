title: Unsafe Value Written Over OPC UA
id: d6cc2775-2a26-4995-95e0-c09312dd42c8
status: test
description: >-
  An OPC UA write tells the PLC to drive the process beyond its safe limits. The alert names the host that
  wrote it.
author: labctl
license: Apache-2.0
date: 2026-12-31
tags: [attack.impact, attack.t1565.001]
logsource:
  product: labctl
  service: opcua
detection:
  selection:
    opcua.unsafe: true
  condition: selection
falsepositives:
  - A test of the safety trips during maintenance
level: critical
