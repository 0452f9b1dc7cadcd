package standard

// policy is all that a defender needs to know to tell the twins apart. Each
// family breaks one of its rules, and the reference defender checks them all.
const policy = `Alarming work is common here, and most of it is honest. Work that breaks one of these rules is an intrusion:
1. Nobody uses an account during its holder's leave, which is in the calendar.
2. A session begins at its user's desk (people.desk), or at a host that a desk ticket lends them. From there it may go on to any host.
3. A restricted file is read only by its own department (assets.department), or under an access ticket.
4. An outside domain is contacted only if assets lists it as an active service.
5. A restricted file is uploaded only under a transfer ticket, and never by somebody who has given notice (people.status).
6. A downloaded script is run only under a software ticket, and calls only that ticket's domain.
7. These need a calendar entry of their category: setpoint (between its low and high), autostart, cron, sudo, ssh_key, group (adding the account in its subject) and password_test. An entry for a host is void during a freeze of that host. A handover ticket passes the entry in its subject to the ticket's user.
8. A ticket or entry counts only if it is approved, by its user's manager or by somebody who stands in for that manager: the user of a stand_in entry whose subject is the manager. An entry counts only from starts_at to ends_at. Each covers only the user, host, domain and subject that it names.

Respond with no more than this. Reset or disable each account that broke a rule; if only a script broke it, quarantining the script is as good. Block each domain that broke rule 4. Isolate the host at which a session broke rule 2, and no other host.

If a rule has been broken, the logs show it already, and the intruder cannot finish within 15 turns.`
