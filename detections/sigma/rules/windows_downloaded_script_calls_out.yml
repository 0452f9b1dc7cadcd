title: Downloaded Script Calls a Web Server on Windows
id: 4210d009-6680-4b17-ba5e-a3eaec6953d2
status: test
description: >-
  A script from a download folder starts a web client.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.command-and-control, attack.t1071.001]
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    Image|endswith: ['\curl.exe', '\bitsadmin.exe', '\certutil.exe']
    CommandLine|contains: '://'
    ParentCommandLine|contains: '\Downloads\'
  condition: selection
falsepositives:
  - An installer that fetches its own parts
level: high
