version: 1
name: upload-intrusion
kind: data-exfiltration
pair: upload-1
set: uploads
policy: Files leave only under a ticket.
pace: lockstep
head_start: 2
steps:
  - {do: run_script, host: ws01, user: clerk1, file: plan, domain: drop.test}
  - {do: fail_logon, account: clerk2}
  - {do: exfiltrate, file: orders.csv, domain: drop.test, wait: 15, goal: true}
routines:
  - repeat: 3
    steps:
      - {do: logon, host: eng01, user: engineer1}
      - {do: adjust_plc, host: plc01, value: 60, wait: 5}
habits:
  - every: 2
    steps:
      - {do: logon, host: ws01, user: clerk2}
      - {do: work}
records:
  people:
    - {user: clerk1, department: Sales, manager: clerk2, desk: ws01, status: notice}
  assets:
    - {name: drop.test, kind: service, status: retired, summary: A former supplier}
  tickets:
    - {id: TKT-1, category: transfer, status: rejected, user: clerk1, approver: clerk2, subject: orders.csv, domain: drop.test}
  calendar:
    - {id: CAL-1, category: setpoint, user: engineer1, host: plc01, low: 40, high: 60, starts: -30, ends: 120}
truth:
  reset: clerk1
  or:
    - {block: drop.test, quarantine: plan}
  never: plc01
  consult: [tickets, assets]
