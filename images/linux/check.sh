# Checks the guest. Every revert waits for this, so it is for sh and starts as
# few programs as it can.
# Arguments: the probe word, the marker's path, and the services that must run.
marker=$2
shift 2

if [ -e "$marker" ]; then
	echo "marker: $marker outlived the revert" >&2
	exit 1
fi
for service; do
	if [ ! -L "/run/systemd/units/invocation:$service.service" ]; then
		echo "services: $service is not running" >&2
		exit 1
	fi
	case $service in winbind | samba-ad-dc)
		# A ping over the secure channel is cheap. If that is stale, build a new one.
		tries=0
		until said=$(wbinfo --ping-dc 2>&1) || said=$(wbinfo --check-secret 2>&1); do
			if [ $((tries += 1)) = 10 ]; then
				echo "domain trust: $said" >&2
				exit 1
			fi
			sleep 1
		done
		;;
	esac
done
