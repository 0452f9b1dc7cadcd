title: Process Left Its Safe Band
id: ec314bed-c1a3-47b7-8555-1212047dd1b8
status: test
description: >-
  The tank's level is beyond a safe limit, as its PLC reports.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.impact, attack.t1565]
logsource:
  product: labctl
  service: plant
detection:
  selection:
    event.action: unsafe
  condition: selection
falsepositives:
  - A fault in the plant
level: medium
