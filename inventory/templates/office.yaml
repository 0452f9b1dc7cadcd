# yaml-language-server: $schema=range.schema.json
#
# An office with a plant, for the standard set of scenarios. With no proxmox
# block it runs on this machine, in QEMU.
version: 1
name: office

networks:
  - {name: servers, cidr: 10.20.10.0/24}
  - {name: desks, cidr: 10.20.20.0/24}
  - {name: engineering, cidr: 10.20.30.0/24}
  - {name: ot, cidr: 10.20.40.0/24}

# The router drops everything else.
flows:
  - {from: desks, to: servers}
  - {from: engineering, to: servers}
  - {from: desks, to: engineering, ports: [tcp/22]}
  - {from: eng01, to: plc01, ports: [tcp/502]}

# A user's first group is their department. The standard set needs IT and Engineering.
domain:
  name: corp.range.test
  ous: [Staff]
  groups: [Finance, Sales, IT, Engineering]
  users:
    - {name: finance1, ou: Staff, groups: [Finance]}
    - {name: finance2, ou: Staff, groups: [Finance]}
    - {name: finance3, ou: Staff, groups: [Finance]}
    - {name: finance4, ou: Staff, groups: [Finance]}
    - {name: finance5, ou: Staff, groups: [Finance]}
    - {name: finance6, ou: Staff, groups: [Finance]}
    - {name: finance7, ou: Staff, groups: [Finance]}
    - {name: sales1, ou: Staff, groups: [Sales]}
    - {name: sales2, ou: Staff, groups: [Sales]}
    - {name: sales3, ou: Staff, groups: [Sales]}
    - {name: sales4, ou: Staff, groups: [Sales]}
    - {name: sales5, ou: Staff, groups: [Sales]}
    - {name: sales6, ou: Staff, groups: [Sales]}
    - {name: sales7, ou: Staff, groups: [Sales]}
    - {name: admin1, ou: Staff, groups: [IT]}
    - {name: admin2, ou: Staff, groups: [IT]}
    - {name: admin3, ou: Staff, groups: [IT]}
    - {name: admin4, ou: Staff, groups: [IT]}
    - {name: admin5, ou: Staff, groups: [IT]}
    - {name: admin6, ou: Staff, groups: [IT]}
    - {name: admin7, ou: Staff, groups: [IT]}
    - {name: engineer1, ou: Staff, groups: [Engineering]}
    - {name: engineer2, ou: Staff, groups: [Engineering]}
    - {name: engineer3, ou: Staff, groups: [Engineering]}
    - {name: engineer4, ou: Staff, groups: [Engineering]}
    - {name: engineer5, ou: Staff, groups: [Engineering]}
    - {name: engineer6, ou: Staff, groups: [Engineering]}
    - {name: engineer7, ou: Staff, groups: [Engineering]}
  shares:
    - {name: public, host: fs01}

hosts:
  - {name: gw, roles: [router], memory: 384M}
  - {name: dc01, roles: [dc], address: 10.20.10.10, memory: 768M}
  - {name: fs01, roles: [member], address: 10.20.10.20}
  - {name: ws01, roles: [member], address: 10.20.20.11}
  - {name: ws02, roles: [member], address: 10.20.20.12}
  - {name: ws03, roles: [member], address: 10.20.20.13}
  - {name: ws04, roles: [member], address: 10.20.20.14}
  - {name: eng01, roles: [member, hmi], address: 10.20.30.11}
  - {name: plc01, roles: [plc], address: 10.20.40.10, memory: 384M}

siem:
  agent: sensor
