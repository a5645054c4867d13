#!/bin/bash
# package.sh VERSION WORK OUT: builds a Debian package in OUT of the tree in WORK/debian/coordfs.
set -euo pipefail
umask 022

version=$1 top=$PWD out=$(realpath "$3")
cd "$2"
tree=debian/coordfs

strip "$tree/usr/bin/coordfs"
install -Dm644 -t "$tree/usr/share/doc/coordfs" "$top"/*.md
install -Dm644 -t "$tree/usr/share/doc/coordfs/docs" "$top"/docs/*
cp -r "$top/examples" "$tree/usr/share/doc/coordfs"
rm "$tree"/usr/share/doc/coordfs/examples/{demo.sh,rules.mk}
chmod -R u=rwX,go=rX "$tree"
gzip -9n "$tree"/usr/share/man/*/*

# dpkg-shlibdeps requires a source package's control file, though it needs nothing from it.
touch debian/control
mkdir "$tree/DEBIAN"
libraries=$(dpkg-shlibdeps -O "$tree/usr/bin/coordfs")
cd "$tree"
cat >DEBIAN/control <<END
Package: coordfs
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${MAINTAINER:-The coordfs project}
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, fuse3
Recommends: zookeeper
Section: utils
Priority: optional
Description: ZooKeeper barriers and sharded jobs as a filesystem
 Shell scripts and programs on many hosts meet at barriers, wait at gates and
 share out work by using ordinary files.
 .
 Only "coordfs mount local" needs the zookeeper package.
END
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
dpkg-deb --root-owner-group --build . "$out"
