x-small: &small {ram_gb: 1, cpus: 1}
ludus:
  - <<: *small
    vm_name: "{{ range_id }}-desk"
    hostname: "{{range_id}}-ACCOUNTS-PAYABLE-DESK"
    template: win10-22h2-x64-enterprise-template
    vlan: 10
    ip_last_octet: 1
    windows:
      sysprep: true
      autologon_password: hunter2
    domain: {fqdn: Mill.Test, role: member}
    roles:
      - name: somebody.client
        depends_on: [{vm_name: "{{range_id}}-logs-debian", role: somebody.tools.server}]
      - own_role
    role_vars:
      server: "https://{{ range_id }}-logs:8220"
      verify: no
  - <<: *small
    vm_name: "{{ range_id }}-dc"
    hostname: "{{ range_id }}-DC01"
    template: win2016-server-x64-template
    vlan: 10
    ip_last_octet: 11
    windows:
    domain: {fqdn: mill.test, role: primary-dc}
  - <<: *small
    vm_name: "{{ range_id }}-dc2"
    hostname: "{{ range_id }}-DC02"
    template: debian-12-x64-server-template
    vlan: 20
    ip_last_octet: 11
    linux: true
    domain: {fqdn: mill.example, role: primary-dc}
  - <<: *small
    vm_name: "{{ range_id }}-logs-debian"
    hostname: "{{ range_id }}-logs"
    template: debian-12-x64-server-template
    vlan: 20
    ip_last_octet: 2
    linux: true
    ansible_groups: [log-servers]
    testing: {snapshot: false, block_internet: true}
    roles: [somebody.tools.server]
global_role_vars: {site: mill}
network:
  inter_vlan_default: DROP
  rules:
    - {name: logs, vlan_src: 10, vlan_dst: 20, ip_last_octet_dst: 2, protocol: tcp, ports: "8200:8300", action: ACCEPT}
    - {name: but one, vlan_src: all, vlan_dst: 20, protocol: tcp, ports: 8250, action: REJECT}
    - {name: out, vlan_src: 20, vlan_dst: public, protocol: all, ports: all, action: ACCEPT}
