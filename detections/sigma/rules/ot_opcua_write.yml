title: PLC Tag Written Over OPC UA
id: 3f7ed8c0-c6a4-4039-a11b-5e8c1747ad33
status: test
description: >-
  A client sets one of the plant's tags over OPC UA. Operators do this in the course of a shift.
author: labctl
license: Apache-2.0
date: 2026-12-31
tags: [attack.impact, attack.t1565.001]
logsource:
  product: labctl
  service: opcua
detection:
  selection:
    event.outcome: success
  condition: selection
falsepositives:
  - Normal operation
level: low
