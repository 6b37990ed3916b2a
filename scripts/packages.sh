#!/bin/bash
# Installs the Debian or Ubuntu packages that a job lacks, and says so. Elsewhere it names them.
#   packages.sh [--name] JOB...     --name never installs
set -euo pipefail

declare -A needs=(
	[build]='gcc clang libc6-dev make pkg-config libcgroup-dev libnuma-dev libhwloc-dev libjansson-dev libtracefs-dev libtraceevent-dev libinih-dev libsystemd-dev libbpf-dev libdw-dev libelf-dev zlib1g-dev'
	[manual]='scdoc'
	[deb]='dpkg-dev'
	[test]='libcmocka-dev python3 g++ libbenchmark-dev strace linux-perf'
	[runtimes]='nodejs default-jdk-headless'
	[redis]='redis-tools'
	[guest]='qemu-system-x86 mmdebstrap debian-archive-keyring busybox-static cpio e2fsprogs kmod xz-utils'
	[lint]='clang clang-format clang-tidy shellcheck flake8 mypy'
	[fuzz]='clang libclang-rt-dev'
	[bench]='rt-tests hyperfine python3 time linux-perf redis-server'
	[hardware]='rt-tests python3'
)

# Ubuntu and its derivatives set this.
ubuntu=$(sed -n 's/^UBUNTU_CODENAME=//p' "${OS_RELEASE:-/etc/os-release}" 2>/dev/null | tr -d \"\' || true)

name_here() {
	case $1:$ubuntu in
	linux-perf:?*)
		# Its perf is built for each kernel, and a container's kernel may be another system's.
		if apt-cache show "linux-tools-$(uname -r)" &>/dev/null; then
			echo "linux-tools-$(uname -r)"
		else
			echo linux-tools-generic
		fi
		;;
	libclang-rt-dev:jammy) echo libclang-common-14-dev ;;
	*) echo "$1" ;;
	esac
}

only_name=false
[[ ${1:-} == --name ]] && only_name=true && shift
wanted=()
for job; do
	if [[ ! -v needs[$job] ]]; then
		echo "Usage: packages.sh [--name] JOB... The jobs are: ${!needs[*]}" >&2
		exit 2
	fi
	read -ra more <<<"${needs[$job]}"
	for package in "${more[@]}"; do wanted+=("$(name_here "$package")"); done
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	echo "This needs your system's equivalents of these Debian packages: ${wanted[*]}" >&2
	if $only_name; then exit 1; fi
	exit 0
fi

missing=()
for package in "${wanted[@]}"; do
	dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ! $only_name && ((${#missing[@]} == 0)); then exit 0; fi

as_root=()
((EUID == 0)) || as_root=(sudo)
if $only_name || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
	echo "Packages are missing. As root, run: apt-get install ${missing[*]:-${wanted[*]}}" >&2
	exit 1
fi
echo "Installing missing packages with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq || echo "apt-get update failed; trying the lists at hand." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
	apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
