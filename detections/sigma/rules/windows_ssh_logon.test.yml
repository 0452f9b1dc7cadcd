version: 1
match:
  - {EventID: 4, payload: 'Accepted password for CORP\ann from 192.0.2.11 port 50000 ssh2'}
miss:
  - {EventID: 4, payload: 'Accepted password for CORP\ann from 127.0.0.1 port 50000 ssh2'}
  - {EventID: 4, payload: 'Failed password for CORP\ann from 192.0.2.11 port 50000 ssh2'}
