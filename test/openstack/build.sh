#!/bin/bash
# Builds a Debian root file system with OpenStack's programs. It needs root, and starts no service.
set -euo pipefail
root=${1:?usage: build.sh DIR}

libraries=python3-keystone,python3-nova,python3-placement,python3-glance,python3-neutron,python3-cinder,python3-pymysql
# These have the programs and their paste files. Installing them would configure and start the services.
unpacked='keystone nova-common placement-common glance-common neutron-common cinder-common'
mmdebstrap --quiet --variant=minbase --include="$libraries,mariadb-server,rabbitmq-server,uwsgi-core,uwsgi-plugin-python3,qemu-utils,curl,procps" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
  --customize-hook="chroot \"\$1\" sh -c 'cd /tmp && apt-get -qq download $unpacked && for p in *.deb; do dpkg-deb -x \$p /opt/packages; rm \$p; done'" \
  trixie "$root"
