title: Downloaded Script Calls a Web Server
id: c1d07fd1-4c88-4dfb-9353-32dc71632c9a
status: test
description: >-
  A script from a download folder starts a web client.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.command-and-control, attack.t1071.001]
logsource:
  product: linux
  category: process_creation
detection:
  client:
    Image|endswith: [/curl, /wget]
    ParentCommandLine|contains: [/Downloads/, ' Downloads/', ' /dev/shm/']
  inline:
    ParentCommandLine|contains: ' -c '
  condition: client and not inline
falsepositives:
  - An installer that fetches its own parts
level: high
