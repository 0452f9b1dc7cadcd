# Installs Elasticsearch, Kibana and Fleet Server. Variables: version, address, authority,
# certificate, key, fingerprint, password, kibana_password, kibana_key.
need curl dpkg sha512sum
work=$(mktemp -d /var/tmp/labctl-siem.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"

# fetch PATH downloads one of Elastic's files, and checks it.
fetch() {
	local site=https://artifacts.elastic.co/downloads
	curl -fsSL --retry 3 -O "$site/$1" -O "$site/$1.sha512"
	sha512sum --quiet --check "${1##*/}.sha512"
}

# ask METHOD PORT/PATH [JSON] keeps secrets off the command line.
ask() {
	curl -fsS --cacert /etc/labctl/siem/ca.pem -X "$1" "https://127.0.0.1:$2" -H 'Content-Type: application/json' -H 'kbn-xsrf: true' \
		--config <(printf 'user = "elastic:%s"\n' "$password") ${3+--data @-} <<<"${3-}"
}

# certificates FOLDER GROUP
certificates() {
	install -d -m 750 -g "$2" "$1"
	(umask 027 && put "$1/ca.pem" "$authority" && put "$1/server.pem" "$certificate" && put "$1/server-key.pem" "$key")
	chgrp "$2" "$1"/*.pem
}

for package in elasticsearch kibana; do
	if [[ $(dpkg-query --show --showformat='${Version} ${db:Status-Status}' $package 2>&1) != "$version installed" ]]; then
		fetch "$package/$package-$version-amd64.deb"
		dpkg --force-confold --install "$package-$version-amd64.deb" >/dev/null # It prints a password.
		rm "$package-$version-amd64.deb"
	fi
	certificates /etc/$package/labctl $package
done
certificates /etc/labctl/siem root

# The package has set security up with certificates of its own, whose passwords are in the keystore.
keystore=/usr/share/elasticsearch/bin/elasticsearch-keystore
rm -f /etc/elasticsearch/elasticsearch.keystore
$keystore create
$keystore add --stdin bootstrap.password <<<"$password"
put /etc/elasticsearch/elasticsearch.yml "path.data: /var/lib/elasticsearch
path.logs: /var/log/elasticsearch
discovery.type: single-node
http.host: [127.0.0.1, $address]
ingest.geoip.downloader.enabled: false
xpack.security.enabled: true
xpack.security.http.ssl.enabled: true
xpack.security.http.ssl.certificate: labctl/server.pem
xpack.security.http.ssl.key: labctl/server-key.pem"
chmod 644 /etc/elasticsearch/elasticsearch.yml
systemctl daemon-reload
start elasticsearch
retry 300 ask POST 9200/_security/user/kibana_system/_password "{\"password\": \"$kibana_password\"}"

(umask 027 && put /etc/kibana/kibana.yml "server.host: 0.0.0.0
server.publicBaseUrl: https://$address:5601
server.ssl.enabled: true
server.ssl.certificate: /etc/kibana/labctl/server.pem
server.ssl.key: /etc/kibana/labctl/server-key.pem
elasticsearch.hosts: [https://127.0.0.1:9200]
elasticsearch.username: kibana_system
elasticsearch.password: $kibana_password
elasticsearch.ssl.certificateAuthorities: [/etc/kibana/labctl/ca.pem]
telemetry.optIn: false
xpack.encryptedSavedObjects.encryptionKey: $kibana_key
xpack.security.encryptionKey: $kibana_key
xpack.fleet.fleetServerHosts:
  - {id: labctl, name: labctl, is_default: true, host_urls: ['https://$address:8220']}
xpack.fleet.outputs:
  - id: labctl
    name: labctl
    type: elasticsearch
    is_default: true
    is_default_monitoring: true
    hosts: ['https://$address:9200']
    ca_trusted_fingerprint: '$fingerprint'
xpack.fleet.packages:
  - {name: fleet_server, version: latest}
xpack.fleet.agentPolicies:
  - id: fleet-server
    name: Fleet Server
    namespace: default
    monitoring_enabled: []
    package_policies:
      - {id: fleet-server, name: fleet-server, package: {name: fleet_server}}")
chgrp kibana /etc/kibana/kibana.yml
start kibana
retry 900 ask POST 5601/api/fleet/setup '{}'
retry 300 ask GET 5601/api/fleet/agent_policies/fleet-server

stamp=/var/lib/labctl/fleet-server
if [[ $(cat $stamp 2>/dev/null) != "$version $fingerprint" ]]; then
	archive=elastic-agent-$version-linux-x86_64.tar.gz
	fetch "beats/elastic-agent/$archive"
	tar --extract --gzip --no-same-owner --strip-components=1 --file="$archive"
	ask POST 9200/_security/service/elastic/fleet-server/credential/token | sed 's/.*"value":"\([^"]*\)".*/\1/' >/etc/labctl/siem/token
	flavour=()
	((${version%%.*} < 9)) || flavour=(--install-servers)
	./elastic-agent install --non-interactive --force "${flavour[@]}" --url="https://$address:8220" \
		--certificate-authorities=/etc/labctl/siem/ca.pem \
		--fleet-server-es="https://$address:9200" --fleet-server-es-ca=/etc/labctl/siem/ca.pem \
		--fleet-server-service-token-path=/etc/labctl/siem/token --fleet-server-policy=fleet-server --fleet-server-port=8220 \
		--fleet-server-cert=/etc/labctl/siem/server.pem --fleet-server-cert-key=/etc/labctl/siem/server-key.pem
	put $stamp "$version $fingerprint"
fi
ready() { ask GET 5601/api/fleet/agents/setup | grep '"isReady":true'; }
retry 300 ready
