title: Restricted File Named on a Windows Command Line
id: f6d09e68-8d5f-4fd0-a507-25b6a641b23f
status: test
description: >-
  A command line names a file in the folder that holds the range's canaries.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.collection, attack.t1005]
logsource:
  product: windows
  category: process_creation
detection:
  selection:
    CommandLine|contains: ':\Restricted\'
  condition: selection
falsepositives:
  - A backup that names the folder
level: high
