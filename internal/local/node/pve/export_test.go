package pve

// Operations returns each route's method, path and parameters, for the test that compares them with the schemas.
func Operations() map[[2]string][]string {
	operations := map[[2]string][]string{}
	for _, r := range routes {
		names := []string{}
		for name := range r.params {
			if name != "CONFIG" {
				names = append(names, name)
				continue
			}
			for key, spec := range configKeys {
				if spec.slots > 0 {
					key += "[n]"
				}
				names = append(names, key)
			}
		}
		operations[[2]string{r.method, r.path}] = names
	}
	return operations
}
