#!/usr/bin/env bash
# Installs the programs that a make target lacks: setup.sh demo|test|lint.
# System packages come through apt, and the rest from conda-forge and pip into .tools.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
PATH=$tools/bin:$PATH:/usr/sbin:/sbin

# Each entry is a program or a file, a colon, and the package that has it.
demo_packages=(
	qemu-system-x86_64:qemu-system-x86 qemu-img:qemu-utils mmdebstrap:mmdebstrap newuidmap:uidmap
	/usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
)
test_packages=(
	gcc:build-essential git:git chromium:chromium ansible:ansible-core ssh:openssh-client node:nodejs npm:npm python3:python3 curl:curl
	openssl:openssl /usr/lib/python3/dist-packages/proxmoxer:python3-proxmoxer /usr/lib/python3/dist-packages/requests:python3-requests
	bwrap:bubblewrap
)
test_tools=(terraform:terraform tofu:opentofu packer:packer pwsh:powershell)
model_clients=(openai==3.76.1 anthropic==2.25.0)
plant_clients=(asyncua==2.2.0 pymodbus==3.16.3)
# Those of internal/console/libraries.go.
web_libraries=(@xterm/xterm@6.0.0 @xterm/addon-fit@0.11.0 @novnc/novnc@1.7.0)
lint_version=2.12.2

# lacking prints the packages of the entries that this machine does not have.
lacking() {
	local entry
	for entry; do
		[[ -e ${entry%%:*} ]] || command -v "${entry%%:*}" >/dev/null || echo "${entry#*:}"
	done
}

from_apt() {
	local -a packages as_root=()
	mapfile -t packages < <(lacking "$@")
	((${#packages[@]})) || return 0
	((EUID == 0)) || as_root=(sudo)
	if [[ -n $(lacking apt-get:apt "${as_root[@]}") ]]; then
		echo "Install these packages (Debian's names) and run make again: ${packages[*]}" >&2
		return 1
	fi
	echo "Installing ${packages[*]}" >&2
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# from_conda puts only the named programs on the PATH, so that nothing else is
# shadowed. It writes wrappers, as pwsh does not start through a link.
from_conda() {
	local conda entry name package
	for entry; do
		package=$(lacking "$entry")
		[[ -n $package ]] || continue
		conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
		echo "Installing $package from conda-forge" >&2
		name=${entry%%:*}
		rm -rf "${tools:?}/$name"
		"$conda" create --yes --quiet --prefix "$tools/$name" --override-channels --channel conda-forge "$package" >/dev/null || return 1
		mkdir -p "$tools/bin"
		printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$tools/$name/bin/$name" >"$tools/bin/$name"
		chmod +x "$tools/bin/$name"
	done
}

# python_with NAME PACKAGE... makes the program python-with-NAME, for tests with other people's clients.
# It is the system's Python, which is the one that a sandbox has.
python_with() {
	local venv=$tools/$1 wrapper=$tools/bin/python-with-$1
	shift
	if grep -qsxF "# $*" "$wrapper"; then
		return 0
	fi
	/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || from_apt /nonexistent:python3-venv || return 1
	echo "Installing $*" >&2
	/usr/bin/python3 -m venv --clear "$venv" || return 1
	"$venv/bin/pip" install --quiet --disable-pip-version-check "$@" || return 1
	mkdir -p "$tools/bin"
	printf '#!/usr/bin/env bash\n# %s\nexec %q "$@"\n' "$*" "$venv/bin/python" >"$wrapper"
	chmod +x "$wrapper"
}

# from_npm puts packages where the tests' consoles look for them, so that no test downloads one.
from_npm() {
	local cache=${LABCTL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/labctl-test}/npm package name
	mkdir -p "$cache"
	for package; do
		name=${package#@}
		[[ -e $cache/${name//[\/@]/-}.tgz ]] || npm pack --silent --pack-destination "$cache" "$package" >/dev/null
	done
}

case ${1-} in
demo)
	from_apt "${demo_packages[@]}"
	;;
test)
	from_apt "${demo_packages[@]}" "${test_packages[@]}"
	from_conda "${test_tools[@]}" ||
		echo "Tests that need $(lacking "${test_tools[@]}" | xargs) will skip. Install those, or micromamba." >&2
	from_npm "${web_libraries[@]}"
	python_with model-clients "${model_clients[@]}" || echo "The test with ${model_clients[*]} will skip." >&2
	python_with plant-clients "${plant_clients[@]}" || echo "The test with ${plant_clients[*]} will skip." >&2
	;;
lint)
	from_apt node:nodejs npm:npm
	from_conda "golangci-lint:golangci-lint=$lint_version" ||
		GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
	;;
*)
	echo "usage: $0 demo|test|lint" >&2
	exit 2
	;;
esac
