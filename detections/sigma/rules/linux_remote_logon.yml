title: SSH Logon From Another Host
id: a2608b36-fab9-43e7-a66f-07b51e6e8326
status: test
description: >-
  An account logs on over the network. Support staff do that every day, and so does an intruder moving on.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.lateral-movement, attack.t1021.004]
logsource:
  product: labctl
  service: auth
detection:
  selection:
    event.action: logon
    event.outcome: success
    source.ip|exists: true
  itself:
    source.ip|cidr: [127.0.0.0/8, '::1/128']
  condition: selection and not itself
falsepositives:
  - Remote support
level: low
