title: Archive Created
id: 6d1f4cce-ce01-4be3-840d-53b7145d6ed7
status: test
description: >-
  Files are packed into one, as they often are before they leave a host. Backups look the same.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.collection, attack.t1560.001]
logsource:
  product: linux
  category: process_creation
detection:
  tar:
    Image|endswith: /tar
    CommandLine|contains|cased: [' -c', ' --create', 'tar c']
  zip:
    Image|endswith: /zip
  condition: tar or zip
falsepositives:
  - Backups
level: low
