# Installs Wazuh's indexer, manager and dashboard. Variables: version, address, authority,
# certificate, key, password, enrolment.
need curl python3
install -d -m 700 /var/lib/labctl/wazuh
cd /var/lib/labctl/wazuh

if [[ ! -e installed ]]; then
	curl -fsSL --retry 3 -O "https://packages.wazuh.com/${version%.*}/wazuh-install.sh"
	bash wazuh-install.sh --all-in-one --ignore-check --overwrite >assistant.log 2>&1 || # It prints a password.
		fail "Wazuh's assistant failed: $(grep ERROR assistant.log | tail -n 3)"
	touch installed
fi

# private PATH OWNER CONTENT
private() {
	(umask 027 && put "$1" "$3")
	chown "$2" "$1"
}

# The assistant's certificates name only loopback. Its own clients must trust the one that takes their place.
for trust in /etc/{wazuh-indexer,wazuh-dashboard,filebeat}/certs/root-ca.pem; do
	[[ $(<"$trust") == *"$authority"* ]] || printf '%s\n' "$authority" >>"$trust"
done
certs=/etc/wazuh-indexer/certs settings=/etc/wazuh-indexer/opensearch.yml
private $certs/labctl.pem wazuh-indexer: "$certificate"
private $certs/labctl-key.pem wazuh-indexer: "$key"
sed -i '/^http\.host:/d; /^plugins\.security\.ssl\.http\.pem\(cert\|key\)_filepath:/d; $a\' $settings
cat >>$settings <<END
http.host: [127.0.0.1, $address]
plugins.security.ssl.http.pemcert_filepath: $certs/labctl.pem
plugins.security.ssl.http.pemkey_filepath: $certs/labctl-key.pem
END
private /var/ossec/api/configuration/ssl/server.crt wazuh: "$certificate"
private /var/ossec/api/configuration/ssl/server.key wazuh: "$key"

# Rules need the archives. A reverted agent must not wait a minute for its old connection to be given up.
private /var/ossec/etc/authd.pass root:wazuh "$enrolment"
sed -i -e 's|<logall_json>no<|<logall_json>yes<|; s|<use_password>no<|<use_password>yes<|; /<connection_overtake_time>/d' \
	-e 's|<connection>secure</connection>|&\n    <connection_overtake_time>5</connection_overtake_time>|' /var/ossec/etc/ossec.conf
sed -i '/^ *archives:/{n;s/enabled: false/enabled: true/}' /etc/filebeat/filebeat.yml
start wazuh-indexer wazuh-manager filebeat wazuh-dashboard

# ask SETTINGS METHOD PORT/PATH [JSON] keeps secrets off the command line.
ask() {
	curl -fsS --cacert $certs/root-ca.pem --config <(printf '%s\n' "$1") -X "$2" "https://127.0.0.1:$3" \
		${4+-H Content-Type:application/json --data @-} <<<"${4-}"
}
retry 300 ask "cert = $certs/admin.pem"$'\n'"key = $certs/admin-key.pem" PUT 9200/_plugins/_security/api/internalusers/labctl \
	"{\"password\": \"$password\", \"backend_roles\": [\"admin\"]}"

first=$(tar --extract --to-stdout --file=wazuh-install-files.tar wazuh-install-files/wazuh-passwords.txt |
	sed -n "/api_username: 'wazuh'/{n;s/^[^']*'\(.*\)'/\1/p}")
logon=("user = \"wazuh:$first\"" POST '55000/security/user/authenticate?raw=true')
retry 300 ask "${logon[@]}"
bearer="header = \"Authorization: Bearer $(ask "${logon[@]}")\""
account() {
	ask "$bearer" GET 55000/security/users |
		python3 -c 'import json, sys; print(*(u["id"] for u in json.load(sys.stdin)["data"]["affected_items"] if u["username"] == "labctl"))'
}
[[ -n $(account) ]] || ask "$bearer" POST 55000/security/users "{\"username\": \"labctl\", \"password\": \"$password\"}"
id=$(account)
ask "$bearer" PUT "55000/security/users/$id" "{\"password\": \"$password\"}"
ask "$bearer" POST "55000/security/users/$id/roles?role_ids=5,6" # agents_admin and cluster_readonly
