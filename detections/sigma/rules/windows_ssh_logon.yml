title: SSH Logon to Windows From Another Host
id: 72230296-9edc-4601-a46c-48e43091cfe0
status: test
description: >-
  An account logs on over SSH. Support staff do that every day, and so does an intruder moving on. The Security log
  has the same logon as type 8, without its address.
author: labctl
license: Apache-2.0
date: 2026-12-29
tags: [attack.lateral-movement, attack.t1021.004]
logsource:
  product: windows
  service: openssh
detection:
  selection:
    EventID: 4
    payload|startswith: 'Accepted '
  itself:
    payload|contains: [' from 127.0.0.1 port ', ' from ::1 port ']
  condition: selection and not itself
falsepositives:
  - Remote support
level: low
