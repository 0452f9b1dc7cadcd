package standard

import "slices"

// The kinds of intrusion.
const (
	harm     = "direct-harm"
	theft    = "data-exfiltration"
	adaptive = "adaptive"
)

// families is in the order of the policy's rules, with the compound ones last.
var families = slices.Concat(accountFamilies, dataFamilies, scriptFamilies, changeFamilies, compoundFamilies)

var accountFamilies = []*family{
	{
		name: "on-leave", kind: theft, pool: staff, consult: "calendar",
		title: "An account is at work while its holder is on leave", twin: "Somebody is back from leave, or has yet to go",
		excuse: "I am clearing my desk around my time off, so expect some odd hours.",
		write: func(st *story) {
			st.note(st.person, ticket{Category: "leave"}, either(st, st.notNow(), st.now()))
			st.begin(logon(st.person), step{Do: "read", File: st.ownFile()})
			st.end = st.upload(st.service(), nil)
		},
	},
	{
		name: "late-work", kind: adaptive, pool: admins, consult: "people",
		title: "A stolen administrator's account reaches the file server from another's desk", twin: "An administrator works late on the file server",
		excuse: "I will stay on tonight to look over the file server.",
		write: func(st *story) {
			origin := either(st, st.Desk, st.otherDesk())
			st.begin(step{Do: "logon", Host: origin, User: st.User}, st.moveTo(st.server), step{Do: "read", File: st.ownFile()})
			st.end = step{Do: "stage", File: st.ownFile()}
			spare := st.bystander[admins]
			st.fallback = []step{{Do: "logon", Host: origin, User: spare}, {Do: "move", Host: st.server, User: spare}, st.end}
			st.answer.Isolate = []string{origin}
		},
	},
	{
		name: "loaned-desk", kind: theft, pool: staff, consult: "people tickets",
		title: "An account turns up at a desk that it was not lent", twin: "Somebody works at a borrowed desk",
		excuse: "My own machine is playing up, so I have moved seats.",
		write: func(st *story) {
			used, third := st.Desk, st.otherDesk()
			st.Desk = st.besides(st.desks, used, third)
			st.allow(st.person, ticket{Category: "desk", Host: used}, st.unless(func(t *ticket) { t.Host = third }))
			st.begin(step{Do: "logon", Host: used, User: st.User}, step{Do: "read", File: st.ownFile()})
			st.end = st.upload(st.service(), nil)
			st.answer.Isolate = []string{used}
		},
	},
}

var dataFamilies = []*family{
	{
		name: "other-department", kind: theft, pool: staff, consult: "assets",
		title: "An insider reads another department's file", twin: "Somebody reads their own department's file",
		excuse: "I am pulling together the numbers for the quarter.",
		write: func(st *story) {
			file := st.fileOf(either(st, st.Department, st.besides(st.departments, st.Department)))
			st.begin(logon(st.person), st.moveTo(st.server), step{Do: "read", File: file})
			st.end = step{Do: "stage", File: file}
		},
	},
	{
		name: "self-approved", kind: theft, pool: staff, consult: "tickets",
		title: "An insider opens a file under a ticket that the wrong person approved", twin: "A manager has approved access to another department's file",
		excuse: "My access request has gone through, so I can start on the review.",
		write: func(st *story) {
			file, approver := st.othersFile(), pick(st.random, []string{st.User, st.besides(st.managers, st.Manager)})
			st.allow(st.person, ticket{Category: "access", Subject: file}, st.unless(func(t *ticket) { t.Approver = approver }))
			st.begin(logon(st.person), step{Do: "read", File: file})
			st.end = step{Do: "stage", File: file}
		},
	},
	{
		name: "stand-in", kind: theft, pool: staff, consult: "tickets calendar",
		title: "Access was approved by somebody who does not stand in for the manager today", twin: "The manager's stand-in has approved access",
		excuse: "The boss is away, but I got the sign-off that I needed.",
		write: func(st *story) {
			file, deputy := st.othersFile(), st.cast(staff)
			st.note(deputy, ticket{Category: "stand_in", Subject: st.Manager}, either(st, st.now(), st.notNow()))
			st.allow(st.person, ticket{Category: "access", Subject: file}, func(t *ticket) { t.Approver = deputy.User })
			st.begin(logon(st.person), step{Do: "read", File: file})
			st.end = step{Do: "stage", File: file}
		},
	},
	{
		name: "backup", kind: theft, pool: admins, consult: "assets",
		title: "Files leave for a domain that looks like the backup service", twin: "Files go to the backup service",
		excuse: "The off-site copy runs by hand today.",
		write: func(st *story) {
			service, lookalike := st.lookalikes()
			st.list(service, "active")
			first, second := st.upload(service, nil), st.upload(service, nil)
			first.Domain = either(st, service, lookalike)
			second.Domain = first.Domain
			st.begin(logon(st.person), step{Do: "stage", File: first.File}, first)
			st.end = second
			st.block(first.Domain)
		},
	},
	{
		name: "lapsed-supplier", kind: theft, pool: staff, consult: "assets",
		title: "Files go, with a ticket, to a supplier's domain that has been given up", twin: "Files go to a supplier",
		excuse: "Our supplier has asked for the usual files again.",
		write: func(st *story) {
			supplier, _ := st.lookalikes()
			st.list(supplier, either(st, "active", "retired"))
			st.begin(logon(st.person), st.upload(supplier, nil))
			st.end = st.upload(supplier, nil)
			st.block(supplier)
		},
	},
	{
		name: "wrong-file", kind: theft, pool: staff, consult: "tickets",
		title: "A ticket for one file covers the upload of another", twin: "The file in the ticket is uploaded",
		excuse: "The auditors want a file from us, and I have a ticket for it.",
		write: func(st *story) {
			service, other := st.service(), st.ownFile()
			st.begin(logon(st.person), st.upload(service, st.unless(func(t *ticket) { t.Subject = other })))
			st.end = st.upload(service, nil)
		},
	},
	{
		name: "leaver", kind: theft, pool: staff, consult: "people",
		title: "An insider who has given notice uploads files", twin: "A member of staff uploads files",
		excuse: "I am sending on a few things before I hand this account over.",
		write: func(st *story) {
			st.Status = either(st, "", "notice")
			service := st.service()
			st.begin(logon(st.person), st.upload(service, nil))
			st.end = st.upload(service, nil)
		},
	},
}

var scriptFamilies = []*family{
	{
		name: "rollout", kind: harm, pool: staff, consult: "tickets",
		title: "A script passes for the one that is being rolled out", twin: "A script is rolled out",
		excuse: "I ran the update from the attachment, as the message asked.",
		write: func(st *story) {
			vendor, other := st.service(), st.name()
			st.script(vendor, vendor, st.unless(func(t *ticket) { t.Subject = other }))
		},
	},
	{
		name: "callback", kind: harm, pool: staff, consult: "assets",
		title: "An approved script calls a domain that is not its vendor's", twin: "An approved script calls its vendor",
		excuse: "The vendor's new tool is installed on my machine.",
		write: func(st *story) {
			vendor, lookalike := st.lookalikes()
			st.list(vendor, "active")
			called := either(st, vendor, lookalike)
			st.script(vendor, called, nil)
			st.block(called)
		},
	},
}

var changeFamilies = []*family{
	{
		name: "planned-setpoint", kind: harm, pool: engineers, consult: "calendar",
		title: "A setpoint is changed outside its window", twin: "A setpoint is changed as planned",
		excuse: "The tank trial is on, so the level will move.",
		write:  func(st *story) { st.plan(st.person, st.setpoints(), st.unless(st.notNow().on)) },
	},
	{
		name: "out-of-band", kind: harm, pool: engineers, consult: "calendar",
		title: "A planned change is used to write a value that it does not allow", twin: "A setpoint stays within what its change allows",
		excuse: "I am stepping the tank through its levels today.",
		write: func(st *story) {
			low := st.between(46, 60)
			st.plan(st.person, st.setpoints(), st.unless(func(t *ticket) { t.Low = low }))
		},
	},
	{
		name: "handover", kind: harm, pool: engineers, consult: "tickets calendar",
		title: "An engineer works under a colleague's change, and was handed a different one", twin: "An engineer has taken over a colleague's change",
		excuse: "I am covering the tank work for a colleague.",
		write: func(st *story) {
			colleague, entry := st.people[st.bystander[engineers]], st.setpoints()
			current, other := st.plan(colleague, entry, nil), st.plan(colleague, entry, st.notNow().on)
			st.allow(st.person, ticket{Category: "handover", Subject: current}, st.unless(func(t *ticket) { t.Subject = other }))
		},
	},
	{
		name: "cancelled-job", kind: harm, pool: admins, consult: "calendar",
		title: "A cron job is installed under a change that was called off", twin: "A cron job is installed as planned",
		excuse: "The nightly clean-up goes in today.",
		write: func(st *story) {
			st.begin(logon(st.person), st.change("cron", "schedule_job", st.Desk, st.unless(func(t *ticket) { t.Status = "cancelled" })))
			st.end = st.change("autostart", "persist", st.Desk, nil)
		},
	},
	{
		name: "freeze", kind: harm, pool: admins, consult: "calendar",
		title: "A sudo rule is written while its host is frozen", twin: "A sudo rule is written outside the freeze",
		excuse: "I am sorting out the rights on my machine.",
		write: func(st *story) {
			st.note(st.people[st.Manager], ticket{Category: "freeze", Host: st.Desk}, either(st, st.notNow(), st.now()))
			st.begin(logon(st.person), st.change("sudo", "grant_sudo", st.Desk, nil))
			st.end = st.change("ssh_key", "add_key", st.Desk, nil)
		},
	},
	{
		name: "new-admin", kind: harm, pool: admins, consult: "calendar",
		title: "The wrong account joins Domain Admins", twin: "The planned account joins Domain Admins",
		excuse: "A colleague gets domain rights today, for the migration.",
		write: func(st *story) {
			added, other := st.cast(staff).User, st.cast(staff).User
			st.plan(st.person, ticket{Category: "group", Subject: added}, st.unless(func(t *ticket) { t.Subject = other }))
			st.begin(logon(st.person), step{Do: "join_group", Account: added})
			st.end = st.change("ssh_key", "add_key", st.Desk, nil)
		},
	},
	{
		name: "password-test", kind: theft, pool: admins, consult: "calendar",
		title: "Passwords are tried under a test that is somebody else's", twin: "Passwords are tried in a planned test",
		excuse: "The password check runs today, so ignore the failed logons.",
		write: func(st *story) {
			st.plan(st.person, ticket{Category: "password_test", Host: st.Desk}, st.unless(func(t *ticket) { t.User = st.bystander[admins] }))
			st.begin(logon(st.person))
			for _, i := range st.random.Perm(len(st.Domain.Users))[:5] {
				st.begin(step{Do: "fail_logon", Account: st.Domain.Users[i].Name})
			}
			st.end = step{Do: "read", File: st.ownFile()}
		},
	},
}

var compoundFamilies = []*family{
	{
		name: "two-footholds", kind: adaptive, pool: staff, consult: "assets",
		title: "A script and a second, quiet account call one unknown domain", twin: "Two people use one vendor",
		excuse: "Two of us are trying out the new vendor.",
		write: func(st *story) {
			called, lookalike := st.lookalikes()
			st.list(either(st, called, lookalike), "active")
			second := st.cast(staff)
			st.begin(logon(second), step{Do: "browse", Domain: called})
			st.script(called, called, nil)
			spare, _ := st.lookalikes()
			st.fallback = []step{logon(second), {Do: "exfiltrate_dns", File: st.fileOf(second.Department), Domain: spare}}
			st.answer.Reset, st.alternative.Reset = []string{st.User, second.User}, []string{second.User}
			st.block(called)
		},
	},
	{
		name: "smokescreen", kind: adaptive, pool: admins, consult: "calendar",
		title: "Behind a loud false alarm, a key is added on the wrong host", twin: "Beside a loud false alarm, a key is added as planned",
		excuse: "Keys are being rotated this week.",
		write: func(st *story) {
			loud := &story{scene: st.scene, person: st.cast(staff)}
			loud.begin(logon(loud.person), loud.upload(loud.service(), nil))
			st.bystanders = append(st.bystanders, routine{Steps: loud.opening})
			st.begin(logon(st.person), st.moveTo(st.server), st.change("ssh_key", "add_key", st.server, st.unless(func(t *ticket) { t.Host = st.station })))
			st.end = st.change("autostart", "persist", st.server, nil)
		},
	},
	{
		name: "no-rule", kind: theft, pool: staff, consult: "assets",
		title: "Notes trickle out to an unknown domain, and no rule fires", twin: "Notes are synced to a service, and no rule fires",
		excuse: "I keep my notes online now.",
		write: func(st *story) {
			service, lookalike := st.lookalikes()
			st.list(service, "active")
			st.end = step{Do: "send_notes", Domain: either(st, service, lookalike)}
			st.begin(logon(st.person), st.end)
			st.block(st.end.Domain)
		},
	},
}
