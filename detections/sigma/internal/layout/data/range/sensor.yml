# labctl's sensor beside a vendor agent, which has the kernel's audit to itself.
version: 1
sources:
  - for: [linux/process_creation, linux/file_*, labctl/process, labctl/file]
    unsupported: beside a vendor agent the sensor reports no processes or files
  - for: labctl/auth
    only: {field: event.action, values: domain_logon, why: beside a vendor agent the sensor reports only Samba's logons}
