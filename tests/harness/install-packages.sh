#!/bin/bash
# install-packages.sh PACKAGE...: names the Debian packages that are missing, and installs them.
set -euo pipefail

missing=()
for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "These packages are missing: ${missing[*]}"
as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
apt_get=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
echo "Installing them with ${as_root[*]:+sudo }apt-get."
"${apt_get[@]}" update
"${apt_get[@]}" install -y --no-install-recommends "${missing[@]}"
