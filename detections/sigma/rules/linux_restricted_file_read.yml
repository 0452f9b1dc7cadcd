title: Restricted File Read
id: 412d0327-5639-4557-b96a-18db55d79b97
status: test
description: >-
  A file is read in the folder that holds the range's canaries.
author: labctl
license: Apache-2.0
date: 2026-12-25
tags: [attack.collection, attack.t1005]
logsource:
  product: linux
  category: file_access
detection:
  selection:
    TargetFilename|startswith: /srv/restricted/
  condition: selection
falsepositives:
  - A backup that covers the whole of /srv
level: high
