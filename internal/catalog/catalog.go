// Package catalog lists the roles of hosts, the steps of scenarios and the
// response actions of defenders, each as one entry. File formats, schemas,
// validation, the gateway's tools and the console's labels follow from the
// entries, so other code asks an entry and does not compare names.
package catalog
